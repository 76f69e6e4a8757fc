//! `ambfunc window`

use ambfunc::io;
use ambfunc::ndarray::array;

use crate::shell::Shell;

#[test]
fn it_writes_a_column() {
    let shell = Shell::new();
    shell.run("window bartlett 3 -o w.npy").succeeds();
    let written = io::read(shell.path("w.npy")).unwrap();
    assert_eq!(written.view::<f64>().unwrap(), array![[0.0], [1.0], [0.0]].into_dyn());

    let run =
        shell.run("window Bartlett 4 -o w.npy --periodic --precision single --json").succeeds();
    assert_eq!(run.json()["window"], "bartlett");
    let written = io::read(shell.path("w.npy")).unwrap();
    assert_eq!(written.view::<f32>().unwrap(), array![[0.0], [0.5], [1.0], [0.5]].into_dyn());

    shell.run("window bartlett,periodic 4 -o named.npy --precision single").succeeds();
    assert_eq!(io::read(shell.path("named.npy")).unwrap().view::<f32>(), written.view::<f32>());
}

#[test]
fn bad_arguments_leave_no_file() {
    let shell = Shell::new();
    shell.run("window welch 8 -o w.npy").refuses(&["welch", "hann"]);
    shell.run("window chebwin,-80 8 -o w.npy").refuses(&["positive"]);
    shell.run("window hann 99999999999 -o w.npy").refuses(&["limit"]);
    assert!(shell.files().is_empty());
}
