//! The library's tests, in one program so that one file carries them to a machine with a GPU.

#[macro_use]
mod devices;

mod alignment;
mod allocations;
mod allocator;
mod ambgfun;
mod amplitudes;
mod cfar_oracle;
mod channels;
mod clutter;
mod comparison;
mod cubes;
mod defaults;
mod definition;
mod detection;
mod device_arrays;
mod diagnosis;
mod every_path;
mod faulty_port;
mod fft;
mod files;
mod five_faults;
mod forms;
#[cfg(feature = "hdf5")]
mod hdf5_files;
mod input_names;
mod instrument_files;
mod jobs;
mod layouts;
mod mat_files;
mod matlab_outputs;
mod matlab_saves;
mod mutated_files;
mod numpy_files;
mod oracle;
#[cfg(unix)]
mod peaks;
mod pipes;
mod printed_digits;
mod quiet_fm;
mod radar_scenes;
mod recorder_files;
mod recorders;
mod recordings;
mod refusals;
mod remedies;
mod repairs;
mod scene;
mod scene_fmcw;
mod scene_receivers;
mod script_faults;
mod sigmf_files;
mod sums;
mod support;
mod text_files;
mod ti_captures;
mod tracks;
mod wav_files;
mod windows;
mod writing;
mod xcorr;
mod your_matlab;
