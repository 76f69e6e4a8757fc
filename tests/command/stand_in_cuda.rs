//! What must not be tried on a real GPU, on the stand-in of stand_in_cuda.c.
#![cfg(all(target_os = "linux", feature = "cuda-dynamic"))]

use std::process::Command;
use std::{env, fs};

use ambfunc::internal::CachedPlan;
use ambfunc::pipeline::{DeviceChoice, Outputs, Plan, Settings, Task};
use ambfunc::{Blocks, Caf, Device, Input};
use serde_json::json;

use crate::shell::{Run, Shell};

/// Builds a folder of libraries for each of these releases of CUDA 12, and puts the folders on the
/// command's library path in this order.
fn use_stand_ins(command: &mut Command, shell: &Shell, architecture: u32, releases: &[u32]) {
    fs::write(shell.path("cuda.c"), include_str!("stand_in_cuda.c")).unwrap();
    let folders = releases.iter().map(|release| {
        let folder = shell.path(&format!("12.{release}"));
        fs::create_dir_all(&folder).unwrap();
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "../cuda.c", "-o", "libcuda.so"]).current_dir(&folder);
        Run::of(
            cc.args([format!("-DARCHITECTURE={architecture}"), format!("-DRELEASE={release}")]),
        )
        .succeeds();
        for name in ["libcuda.so.1", "libnvrtc.so.12", "libcufft.so.11"] {
            fs::hard_link(folder.join("libcuda.so"), folder.join(name)).unwrap();
        }
        folder
    });
    command.env("LD_LIBRARY_PATH", env::join_paths(folders).unwrap()).env("AMBFUNC_CACHE", "off");
}

#[test]
fn a_new_gpu_gets_the_newest_copy_of_each_library_and_an_older_one_the_first() {
    for (architecture, nvrtc, cufft) in [(120, "12.8", "11.3"), (90, "12.2", "11.0")] {
        let shell = Shell::new();
        let mut command = shell.command();
        use_stand_ins(&mut command, &shell, architecture, &[2, 8]);
        let summary = Run::of(command.args(["devices", "--json"])).succeeds().json();
        let want = json!([["CUDA driver", "12.9"], ["NVRTC", nvrtc], ["cuFFT", cufft]]);
        assert_eq!(summary["libraries"], want);
    }
}

/// The library path is read when a process starts, so the test with this `name` runs itself again
/// in a new one.
fn on_the_stand_in(name: &str, body: fn()) {
    const IS_CHILD: &str = "AMBFUNC_TEST_ON_STAND_IN";
    if env::var_os(IS_CHILD).is_some() {
        return body();
    }
    let shell = Shell::new();
    let mut child = Command::new(env::current_exe().unwrap());
    use_stand_ins(&mut child, &shell, 120, &[8]);
    let run = Run::of(child.env(IS_CHILD, "1").arg(format!("stand_in_cuda::{name}"))).succeeds();
    assert!(run.stdout.contains(" 1 passed"), "{run:?}");
}

/// Calls one of the stand-in's own functions. An opened GPU keeps the library loaded.
fn stand_in(function: &str) -> i32 {
    // SAFETY: only the stand-in has these functions, and they all have this type.
    unsafe {
        let driver = libloading::Library::new("libcuda.so.1").unwrap();
        driver.get::<extern "C" fn() -> i32>(format!("stand_in_{function}")).unwrap()()
    }
}

#[test]
fn a_plan_compiles_its_kernels_together_and_then_launches_them_once() {
    on_the_stand_in("a_plan_compiles_its_kernels_together", || {
        let signal = vec![1f32; 64 * 128];
        let inputs = [Input::from(&signal); 2];
        let counts = |task, settings: &Settings, device: &Device| {
            let mut plan = Plan::on(device, task, settings, Outputs::default(), &inputs).unwrap();
            plan.run(&inputs).unwrap();
            ["early_compiles", "compiles", "launches"].map(stand_in)
        };
        let fresh = || Device::cuda(0).unwrap();
        let (caf, device) = (Settings::default().nblock(64).ncell(16), fresh());
        let [of_caf, _, launches] = counts(Task::Caf, &caf, &device);
        assert_eq!(of_caf, 2, "the correlation and the transform");
        assert_eq!(counts(Task::Caf, &caf, &device), [0, 0, launches]);

        // The correlation is launched before the new transform is missed, and again after it.
        assert_eq!(counts(Task::Caf, &caf.clone().nfft(256), &device), [0, 1, launches + 1]);

        // The canceller stops at its download, which does not hide the kernels of later steps.
        let of_canceller = ["sum_lags", "sum_columns", "solve_fits", "subtract_filtered"].len();
        let [early, ..] = counts(Task::Caf, &caf.cancel(4), &fresh());
        assert_eq!(early, of_canceller as i32 + of_caf);
    });
}

#[test]
fn a_plan_is_whole_after_its_kernels_have_failed_to_compile() {
    on_the_stand_in("a_plan_is_whole_after", || {
        let signal = vec![1f32; 64 * 128];
        let caf = Caf::new(Blocks { count: 64, len: 128 }, 0..16);
        let mut plan = caf.plan::<f32>(&Device::cuda(0).unwrap()).unwrap();
        let engine = plan.fft_engine();
        stand_in("toggle_compiler");
        let error = plan.run(&signal, &signal).unwrap_err();
        assert!(error.to_string().contains("NVRTC failed"), "{error}");
        assert_eq!((plan.fft_engine(), stand_in("launches")), (engine, 0));

        stand_in("toggle_compiler");
        plan.run(&signal, &signal).unwrap();
        assert_eq!(stand_in("launches"), 2);
    });
}

#[test]
fn a_gpu_that_computes_nothing_fails_every_trial_of_the_self_test() {
    on_the_stand_in("a_gpu_that_computes_nothing_fails_every", || {
        let trials = Device::cuda(0).unwrap().self_test();
        assert!(trials.len() > 30 && trials.iter().all(|trial| !trial.check.passed), "{trials:#?}");
    });
}

#[test]
fn a_gpu_that_computes_nothing_fails_the_check_of_every_map() {
    let shell = crate::nothing_lost::with_scene();
    let sizes = "sc/scene.sigmf-meta --nblock 64 --block-len 64 --ncell 64";
    let lines = [
        format!("caf {sizes}"),
        format!("caf {sizes} --cancel 4 --remove-dc"),
        "exact sc/scene.sigmf-meta --doppler-hz 0,5".into(),
        "range-doppler sc/scene.sigmf-meta:1 --pulse-len 64".into(),
    ];
    let mut with_libraries = shell.command();
    use_stand_ins(&mut with_libraries, &shell, 120, &[8]);
    for line in lines {
        let mut command = shell.command();
        command.envs(with_libraries.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.args(line.split(' ')).args(["--device", "cuda", "--check", "-o", "map.npy"]);
        Run::of(&mut command).fails_its_check();
    }
}

#[test]
fn after_a_reset_the_gpu_is_opened_again_and_no_old_handle_is_used() {
    on_the_stand_in("after_a_reset", run_around_resets);
}

fn run_around_resets() {
    let signal = vec![1f32; 64 * 128];
    let inputs = [Input::from(&signal); 2];
    let settings = Settings::default().nblock(64).ncell(16).device(DeviceChoice::Cuda(0));
    for _ in 0..3 {
        let mut kept = CachedPlan::new(Task::Caf, &settings, Outputs::default(), &inputs).unwrap();
        kept.run(&inputs).unwrap();
        drop(kept);
        let mut held = Plan::new(Task::Caf, &settings, Outputs::default(), &inputs).unwrap();
        held.run(&inputs).unwrap();
        let array = Device::cuda(0).unwrap().zeros::<f32, _>(8).unwrap();

        stand_in("reset");
        for error in [held.run(&inputs).unwrap_err(), array.to_host().unwrap_err()] {
            assert!(error.to_string().contains("has been reset"), "{error}");
        }
    }
    assert_eq!(stand_in("misuses"), 0);
}
