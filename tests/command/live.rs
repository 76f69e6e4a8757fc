//! `radar`, and the outputs that appear while a pipe is still being written.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::Value;

#[cfg(unix)]
use crate::shell::Run;
use crate::shell::Shell;

const SCENE: &str = "simulate -o . --transmitter fm --sample-rate 100k --carrier 98M --seconds 3 \
                     --skew 0.3 --clutter-lags 8 --reference-snr 60 --target 20,-40,-15";
const RADAR: &str = "--max-doppler 80 --max-range 120k --device cpu";
const PIPE: &str = "- --format cf32 --num-channels 2 --sample-rate 100k --carrier 98M";
const FRAME_BYTES: usize = 100_000 * 16;
const HEADER: &str =
    "frame,row,col,snr_db,time_s,range_m,doppler_hz,range_rate_mps,mid_time_s,power_db,noise_db";

/// A folder with the scene, and its samples.
fn scene() -> (Shell, Vec<u8>) {
    let shell = Shell::new();
    shell.run(SCENE).succeeds();
    let samples = std::fs::read(shell.path("scene.sigmf-data")).unwrap();
    (shell, samples)
}

fn text(shell: &Shell, file: &str) -> String {
    std::fs::read_to_string(shell.path(file)).unwrap()
}

fn objects(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A command that reads a pipe which stays open.
struct Receiver {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Receiver {
    fn start(shell: &Shell, line: &str) -> Self {
        Self::of(shell.command(), line)
    }

    fn of(mut command: Command, line: &str) -> Self {
        command.args(line.split_whitespace()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    fn hear(&mut self, samples: &[u8]) {
        self.child.stdin.as_ref().unwrap().write_all(samples).unwrap();
    }

    fn next_line(&mut self) -> String {
        self.lines.next().unwrap().unwrap()
    }

    #[cfg(unix)]
    fn status_after(mut self, signal: &str) -> Option<i32> {
        let kill = format!("kill {signal} {}", self.child.id());
        Run::of(Command::new("sh").args(["-c", &kill])).succeeds();
        let _still_open = self.child.stdin.take();
        self.child.wait().unwrap().code()
    }
}

/// The command with this action for SIGHUP, whichever the tests were started with.
#[cfg(unix)]
fn with_hangup(shell: &Shell, action: libc::sighandler_t) -> Command {
    let mut command = shell.command();
    // SAFETY: `signal` may be called between fork and exec.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(&mut command, move || {
            libc::signal(libc::SIGHUP, action);
            Ok(())
        })
    };
    command
}

#[test]
fn radar_lists_the_echo_in_each_frame_and_its_choices_are_flags_of_caf() {
    let (shell, _) = scene();
    let run = shell.run(&format!("radar scene.sigmf-meta {RADAR}")).succeeds();
    let lines: Vec<_> = run.stdout.lines().collect();
    assert_eq!((lines[0], lines.len()), (HEADER, 4), "{run:#?}");
    for (frame, line) in lines[1..].iter().enumerate() {
        let cells: Vec<f64> = line.split(',').map(|cell| cell.parse().unwrap()).collect();
        let [range_m, doppler_hz, mid_time_s] = [cells[5], cells[6], cells[8]];
        assert!((range_m - 20.0 * 2997.9).abs() < 1e3 && (doppler_hz + 40.0).abs() < 0.2, "{line}");
        assert!((mid_time_s - frame as f64 - 0.5).abs() < 0.01, "{line}");
    }

    let summary = shell.run(&format!("radar scene.sigmf-meta {RADAR} -o a.npy --json")).json();
    let choices = summary["choices"].as_str().unwrap();
    assert!(run.stderr.contains(choices) && choices.contains("--remove-dc"), "{run:#?}");
    shell.run(&format!("caf scene.sigmf-meta {choices} --device cpu -o b.npy")).succeeds();
    assert_eq!(shell.load("a.npy").shape()[2], 3);
    assert!(
        std::fs::read(shell.path("a.npy")).unwrap() == std::fs::read(shell.path("b.npy")).unwrap()
    );

    let overridden = "--no-remove-dc --cancel 30 --guard 3,3 -o a.npy --json";
    let summary = shell.run(&format!("radar scene.sigmf-meta {RADAR} {overridden}")).json();
    let choices = summary["choices"].as_str().unwrap();
    assert!(choices.contains("--cancel 30 ") && choices.contains("--guard 3,3"), "{choices}");
    assert!(!choices.contains("--remove-dc"), "{choices}");
}

#[test]
fn a_frames_lines_come_before_the_next_frame_does() {
    let (shell, samples) = scene();
    let caf = "caf --frames all --nblock 500 --block-len 200 --cancel 24 --cancel-first-lag -12";
    for command in ["radar", caf] {
        let mut receiver =
            Receiver::start(&shell, &format!("{command} {PIPE} {RADAR} --detections -"));
        for (frame, samples) in samples.chunks(FRAME_BYTES).enumerate() {
            receiver.hear(samples);
            while !receiver.next_line().starts_with(&format!("{frame},")) {}
        }
        drop(receiver.child.stdin.take());
        assert!(receiver.lines.all(|line| line.unwrap().starts_with("2,")), "no summary is there");
        assert!(receiver.child.wait().unwrap().success());
    }
}

#[test]
fn an_aligned_radar_skips_a_nan_and_waits_for_no_later_frame() {
    let (shell, samples) = scene();
    let mut receiver =
        Receiver::start(&shell, &format!("radar {PIPE} {RADAR} --align --json-lines -"));
    // The first search reads some seconds.
    let mut samples = samples.repeat(2);
    samples[80..84].copy_from_slice(&f32::NAN.to_le_bytes());
    receiver.hear(&samples);
    let lines: Vec<_> = (0..6).map(|_| receiver.next_line()).collect();
    let is_skipped = |frame: &Value| frame["skipped"] == true;
    let skipped: Vec<_> = objects(&lines.join("\n")).iter().map(is_skipped).collect();
    assert_eq!(skipped, [true, false, false, false, false, false]);
    drop(receiver.child.stdin.take());
    assert!(receiver.child.wait().unwrap().success());
}

#[cfg(unix)]
#[test]
fn a_stream_that_blocks_does_not_hold_up_a_stop() {
    let (shell, samples) = scene();
    Run::of(Command::new("mkfifo").arg(shell.path("log"))).succeeds();
    let line = format!("radar {PIPE} {RADAR} --history h.png --json-lines log");
    let mut receiver = Receiver::start(&shell, &line);
    receiver.hear(&samples[..FRAME_BYTES]);
    let partial_files = || {
        let names =
            std::fs::read_dir(shell.path("")).unwrap().map(|file| file.unwrap().file_name());
        names.filter(|name| name.to_string_lossy().contains("partial")).count()
    };
    while partial_files() == 0 {
        assert_eq!(receiver.child.try_wait().unwrap(), None, "it has ended by itself");
        std::thread::yield_now();
    }
    assert_eq!(receiver.status_after("-TERM"), Some(0));
    assert_eq!(partial_files(), 0);
}

#[test]
fn a_silent_frame_leaves_the_mean_noise_alone_and_every_skipped_one_is_told() {
    let (shell, mut samples) = scene();
    samples[FRAME_BYTES..2 * FRAME_BYTES].fill(0);
    std::fs::write(shell.path("scene.sigmf-data"), &samples).unwrap();
    let radar = format!("radar scene.sigmf-meta {RADAR} --json-lines log.json --json");
    let mean = shell.run(&radar).json()["noise_db"].as_f64().unwrap();
    let frames = objects(&text(&shell, "log.json"));
    let each: Vec<_> = frames.iter().filter_map(|frame| frame["noise_db"].as_f64()).collect();
    assert!(each.len() == 2 && (mean - (each[0] + each[1]) / 2.0).abs() < 1e-9, "{frames:?}");

    // More frames than a report keeps warnings for.
    std::fs::write(shell.path("scene.sigmf-data"), vec![0xff; FRAME_BYTES * 3]).unwrap();
    let run = shell.run(&format!("{radar} --cpi 0.02 --cancel 20")).succeeds();
    assert_eq!(run.stderr.matches("is skipped").count(), 150);
}

#[cfg(unix)]
#[test]
fn stopping_radar_keeps_every_finished_frame() {
    let (shell, samples) = scene();
    for signal in ["-INT", "-TERM", "-HUP", "-KILL"] {
        let files = format!(
            "--detections {0}.csv -o {0}.npy --plot {0}.png --history h{0}.png",
            &signal[1..]
        );
        let line = format!("radar {PIPE} {RADAR} {files} --json-lines -");
        let mut receiver = Receiver::of(with_hangup(&shell, libc::SIG_DFL), &line);
        receiver.hear(&samples[..FRAME_BYTES * 5 / 2]);
        let frames = objects(&[receiver.next_line(), receiver.next_line()].join("\n"));
        assert!(frames[1]["frame"] == 1 && frames[1]["utc"].is_string(), "{frames:?}");

        let status = receiver.status_after(signal);
        let name = &signal[1..];
        assert_eq!(text(&shell, &format!("{name}.csv")).lines().count(), 3);
        let picture = std::fs::read(shell.path(&format!("{name}.png"))).unwrap();
        assert_eq!(&picture[picture.len() - 8..][..4], b"IEND");
        if signal != "-KILL" {
            assert_eq!(status, Some(0));
            assert_eq!(shell.load(&format!("{name}.npy")).shape()[2], 2);
            assert!(shell.path(&format!("h{name}.png")).exists());
        }
    }
}

#[cfg(unix)]
#[test]
fn stopping_radar_before_its_first_frame_leaves_the_older_table() {
    let (shell, samples) = scene();
    std::fs::write(shell.path("night.csv"), "older").unwrap();
    let mut receiver =
        Receiver::start(&shell, &format!("radar {PIPE} {RADAR} --detections night.csv"));
    receiver.hear(&samples[..FRAME_BYTES / 2]);
    assert_eq!(receiver.status_after("-INT"), Some(0));
    assert_eq!(text(&shell, "night.csv"), "older");
}

#[test]
fn radar_skips_a_frame_with_nan_and_logs_every_frame() {
    let (shell, mut samples) = scene();
    samples[FRAME_BYTES * 3 / 2..][..4].copy_from_slice(&f32::NAN.to_le_bytes());
    std::fs::write(shell.path("scene.sigmf-data"), samples).unwrap();
    let mut metadata: Value = serde_json::from_str(&text(&shell, "scene.sigmf-meta")).unwrap();
    metadata["captures"][0]["core:datetime"] = "2026-03-01T23:59:58Z".into();
    std::fs::write(shell.path("scene.sigmf-meta"), metadata.to_string()).unwrap();

    // The second run replaces the first one's log.
    for (flags, targets) in [("", 1), ("--min-range 100k", 0)] {
        let line = format!("radar scene.sigmf-meta {RADAR} --json-lines log.json --json {flags}");
        let run = shell.run(&line).succeeds();
        assert!(run.stderr.contains("frame 1 is skipped") && run.stderr.contains("150000 is NaN"));
        assert!(run.json()["noise_db"].is_f64() && run.json()["cancelled_db"].is_f64());

        let frames = objects(&text(&shell, "log.json"));
        let outline =
            |frame: &Value| (frame["skipped"] == true, frame["targets"].as_array().unwrap().len());
        let outlines: Vec<_> = frames.iter().map(outline).collect();
        assert_eq!(outlines, [(false, targets), (true, 0), (false, targets)]);
        assert_eq!(frames[2]["utc"], "2026-03-02T00:00:00.000000Z");
        assert!((frames[2]["cancelled_db"].as_f64().unwrap() - 49.0).abs() < 2.0);
    }
}

#[cfg(unix)]
#[test]
fn a_named_pipe_takes_the_table_and_its_reader_may_leave() {
    let (shell, samples) = scene();
    Run::of(Command::new("mkfifo").arg(shell.path("table"))).succeeds();
    let mut receiver = Receiver::start(&shell, &format!("radar {PIPE} {RADAR} --detections table"));
    receiver.hear(&samples[..FRAME_BYTES]);
    let table = BufReader::new(std::fs::File::open(shell.path("table")).unwrap());
    assert_eq!(table.lines().next().unwrap().unwrap(), HEADER);

    // It ends by itself, though its input has not.
    let mut input = receiver.child.stdin.take().unwrap();
    while input.write_all(&samples).is_ok() {}
    assert!(receiver.child.wait().unwrap().success());
}

#[cfg(unix)]
#[test]
fn a_full_disk_leaves_whole_lines() {
    let (shell, _) = scene();
    let program = shell.command().get_program().to_owned();
    let script = format!(
        "trap '' XFSZ; ulimit -f 2; exec \"$0\" radar scene.sigmf-meta {RADAR} --hop 5000 \
         --detections t.csv"
    );
    let mut limited = Command::new("sh");
    Run::of(limited.args(["-c", &script]).arg(program).current_dir(shell.path("")))
        .refuses(&["t.csv"]);
    let table = text(&shell, "t.csv");
    assert!(table.lines().count() > 5 && table.ends_with('\n'), "{table}");
    assert!(table.lines().all(|line| line.split(',').count() == 11), "{table}");
}

#[test]
fn standard_output_takes_one_stream_of_lines() {
    let (shell, _) = scene();
    let radar = format!("radar scene.sigmf-meta {RADAR}");
    shell.run(&format!("{radar} --detections - --json-lines -")).refuses(&["standard output"]);
    shell.run(&format!("{radar} -o -")).refuses(&["standard output"]);
}

#[cfg(unix)]
#[test]
fn a_hangup_that_was_ignored_at_the_start_stays_ignored() {
    let (shell, samples) = scene();
    let line = format!("radar {PIPE} {RADAR} --json-lines -");
    let mut receiver = Receiver::of(with_hangup(&shell, libc::SIG_IGN), &line);
    for (frame, samples) in samples.chunks(FRAME_BYTES).enumerate() {
        receiver.hear(samples);
        assert_eq!(objects(&receiver.next_line())[0]["frame"], frame);
        let kill = format!("kill -HUP {}", receiver.child.id());
        Run::of(Command::new("sh").args(["-c", &kill])).succeeds();
    }
    assert_eq!(receiver.status_after("-TERM"), Some(0));
}

#[cfg(unix)]
#[test]
fn the_other_outputs_go_on_when_the_pictures_folder_vanishes() {
    let (shell, samples) = scene();
    std::fs::create_dir(shell.path("www")).unwrap();
    let files = "-o m.npy --history h.png --plot www/latest.png --json-lines -";
    let mut receiver = Receiver::start(&shell, &format!("radar {PIPE} {RADAR} {files}"));
    receiver.hear(&samples[..FRAME_BYTES]);
    receiver.next_line();
    std::fs::rename(shell.path("www"), shell.path("elsewhere")).unwrap();
    receiver.hear(&samples[FRAME_BYTES..]);
    drop(receiver.child.stdin.take());
    assert_eq!(receiver.child.wait().unwrap().code(), Some(2));
    assert_eq!(shell.load("m.npy").shape()[2], 3);
    assert!(shell.path("h.png").exists());
}

#[cfg(unix)]
#[test]
fn a_map_that_outgrows_the_disk_keeps_its_whole_frames() {
    let (shell, _) = scene();
    let radar = format!("radar scene.sigmf-meta {RADAR} --detections t.csv");
    shell.run(&format!("{radar} -o all.npy")).succeeds();
    let (all, table) = (shell.load("all.npy").to_complex(), text(&shell, "t.csv"));
    // Room for 2.8 of the three frames, in blocks of 512 bytes.
    let blocks = shell.path("all.npy").metadata().unwrap().len() * 28 / 30 / 512;
    for name in ["m.npy", "m.npz"] {
        let script = format!("ulimit -f {blocks}; exec \"$0\" {radar} -o {name}");
        let mut limited = Command::new("sh");
        limited.args(["-c", &script]).arg(shell.command().get_program());
        Run::of(limited.current_dir(shell.path(""))).refuses(&[name]);
        let kept = shell.load(name).to_complex();
        assert_eq!(kept, all.slice(ambfunc::ndarray::s![.., .., ..2]).into_dyn());
        assert_eq!(text(&shell, "t.csv"), table);
        let stored = ambfunc::io::read(shell.path(name)).unwrap();
        assert!(ambfunc::pipeline::MapInfo::load(shell.path(name), &stored).unwrap().is_some());
    }
}
