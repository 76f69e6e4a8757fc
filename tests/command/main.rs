//! Tests that run the `ambfunc` command as a user does.

mod compare;
mod convert_and_info;
mod crowded_skies;
mod cubes;
mod defaults;
#[allow(dead_code, reason = "the library's tests use the rest")]
#[path = "../suite/faulty_port.rs"]
mod faulty_port;
mod forms;
mod functions;
mod kernel_cache;
mod live;
mod manual;
mod maps;
mod matching;
mod nothing_lost;
#[allow(dead_code, reason = "the library's tests use the rest")]
#[path = "../suite/oracle.rs"]
mod oracle;
mod radar;
mod readers_files;
#[allow(dead_code, reason = "the library's tests use the rest")]
#[path = "../suite/recorders.rs"]
mod recorders;
mod recordings;
mod released_maps;
mod settings_page;
mod shell;
mod simulate;
mod stand_in_cuda;
mod stored_maps;
mod streaming;
#[allow(dead_code, reason = "the library's tests use the rest")]
#[path = "../suite/support.rs"]
mod support;
mod window;
