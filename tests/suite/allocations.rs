//! What plans allocate on the host.

use std::sync::atomic::Ordering::Relaxed;

use ambfunc::ndarray::{Array1, Array2, Array3, ShapeBuilder};
use ambfunc::{
    Blocks, Caf, Cfar, Clutter, Device, Doppler, ErrorKind, RangeDoppler, Result, Snapshots, Window,
};

use crate::allocator::counting;
use crate::cfar_oracle::{METHODS, exponential};
use crate::devices::Setup;
use crate::oracle::{POISON, noise, single};

on_every_device! {
    a_warm_run_allocates_nothing,
    a_plans_buffers_stay_within_twice_its_arrays,
}

once_on_each_device!(
    a_warm_cfar_mask_allocates_nothing,
    a_warm_range_doppler_run_allocates_nothing
);

/// Checks the allocations in each of some runs, of which the first is cold.
#[track_caller]
fn assert_only_the_first_allocates([cold, warm @ ..]: [usize; 4]) {
    // Now and then rayon allocates to tidy its queues. An allocation of the plan's would be in
    // every run.
    assert!(cold > 0 && warm.contains(&0), "{cold}, then {warm:?}");
}

fn a_warm_run_allocates_nothing(setup: &Setup) {
    let device = &setup.device;
    let signals = single(&noise((130 * 700, 3).f(), 1));
    let mut maps = Array3::from_elem((256, 300, 3).f(), POISON);
    let stored = device.upload(&signals).unwrap();
    let mut stored_maps = device.upload(&maps).unwrap();
    counting(3, |tally| {
        let caf =
            Caf::new(Blocks { count: 130, len: 700 }, -4..296).window(Window::Hann).fft(setup.fft);
        let mut plan = caf.plan::<f32>(device).unwrap();
        let allocations = [(); 4].map(|()| {
            plan.run_into(&signals, &signals, &mut maps).unwrap();
            plan.run_into(&stored, &stored, &mut stored_maps).unwrap();
            tally.allocations.swap(0, Relaxed)
        });
        assert_only_the_first_allocates(allocations);
    });
}

fn a_warm_range_doppler_run_allocates_nothing(device: &Device) {
    let echo = single(&noise((200, 24, 3).f(), 1));
    let replica = single(&noise(30, 2));
    let mut maps = Array3::from_elem((200, 24, 3).f(), POISON);
    for radar in [RangeDoppler::fmcw(200, 24), RangeDoppler::matched(200, 24, &replica)] {
        counting(3, |tally| {
            let mut plan = radar.plan::<f32>(device).unwrap();
            assert_only_the_first_allocates([(); 4].map(|()| {
                plan.run_into(&echo, &mut maps).unwrap();
                tally.allocations.swap(0, Relaxed)
            }));
        });
    }
}

fn a_warm_cfar_mask_allocates_nothing(device: &Device) {
    let maps = single(&noise((300, 120, 3).f(), 1));
    let mut mask = Array3::from_elem((300, 120, 3).f(), true);
    counting(3, |tally| {
        for method in METHODS {
            let mut plan = Cfar::new(300, 120).method(method).pfa(0.2).plan::<f32>(device).unwrap();
            let allocations = [(); 4].map(|()| {
                plan.run_into(&maps, &mut mask).unwrap();
                tally.allocations.swap(0, Relaxed)
            });
            assert_only_the_first_allocates(allocations);
        }
    });
}

fn a_plans_buffers_stay_within_twice_its_arrays(setup: &Setup) {
    // Long columns and many threads: each thread would like a large tile of its own.
    let snapshots = single(&noise((2, 40, 1), 1));
    let mut map = Array3::from_elem((1 << 17, 40, 1), POISON);
    let allowed = 2 * 8 * (snapshots.len() + map.len()) + 32_000_000;
    counting(64, |tally| {
        let mut plan = Doppler::for_nblock(3, 40)
            .nfft(1 << 17)
            .fft(setup.fft)
            .plan::<f32>(&setup.device)
            .unwrap();
        plan.run_into(&snapshots, &mut map).unwrap();
        assert!(tally.bytes.load(Relaxed) <= allowed, "{} bytes", tally.bytes.load(Relaxed));
    });
}

/// The bytes of a complex number in single precision.
const CELL: usize = 8;

/// Checks the bound in docs/reference/limits.md on a plan whose arrays have `cells` together.
#[track_caller]
fn assert_bounded(
    cells: usize,
    working_bytes: usize,
    plan_and_run: impl FnOnce() -> Result<()> + Send,
) {
    let allowed = 2 * CELL * cells + 48_000_000 + working_bytes;
    let mut peak = 0;
    counting(16, |tally| {
        plan_and_run().unwrap();
        // A small plan's peak may be 0, if its threads free more of what was there before.
        assert!(tally.allocations.load(Relaxed) > 0);
        peak = tally.peak.load(Relaxed) as usize;
    });
    assert!(peak <= allowed, "{peak} bytes, where {allowed} are allowed");
}

#[test]
fn transforms_keep_to_the_stated_bound() {
    let cpu = Device::cpu();
    let snapshots = single(&noise((2, 1), 1));
    for nfft in [1 << 21, 524_309] {
        let mut map = Array2::from_elem((nfft, 1), POISON);
        assert_bounded(snapshots.len() + map.len(), 24 * CELL * nfft, || {
            Doppler::for_nblock(3, 1).nfft(nfft).plan::<f32>(&cpu)?.run_into(&snapshots, &mut map)
        });
    }

    let blocks = Blocks { count: 2, len: 2 };
    let signal = single(&noise(4, 1));
    let ncell = (1 << 20) + 1;
    let correlation_bytes = 16 * CELL * (blocks.len + ncell);
    let mut snapshots = Array2::from_elem((1, ncell), POISON);
    assert_bounded(2 * signal.len() + ncell, correlation_bytes, || {
        let mut plan = Snapshots::new(blocks, 0..ncell as i64).plan::<f32>(&cpu)?;
        plan.run_into(&signal, &signal, &mut snapshots)
    });
    let mut map = Array2::from_elem((2, ncell), POISON);
    assert_bounded(2 * signal.len() + 3 * ncell, correlation_bytes + 24 * CELL * 2, || {
        Caf::new(blocks, 0..ncell as i64).plan::<f32>(&cpu)?.run_into(&signal, &signal, &mut map)
    });
}

#[test]
fn cancellation_keeps_to_the_stated_bound() {
    for (samples, taps, batches) in [(8192, 4096, 1), (8192, 2048, 4), (1 << 19, 16, 1 << 15)] {
        // Silence takes every buffer, and spares the test the solving.
        let silence = Array1::<f32>::zeros(samples);
        let mut clean = Array1::from_elem(samples, POISON);
        assert_bounded(3 * samples, 16 * taps * taps + 160 * taps * batches, || {
            let clutter = Clutter::new(samples, 0..taps as i64).batches(batches);
            clutter.plan::<f32>(&Device::cpu())?.run_into(&silence, &silence, &mut clean)
        });
    }
}

#[test]
fn detection_keeps_to_the_stated_bound() {
    for (rows, columns, train) in [(1, 200_000, [0, 8]), (1001, 1001, [500, 100])] {
        let power = Array2::<f32>::ones((rows, columns).f());
        let mut mask = Array2::from_elem((rows, columns).f(), true);
        assert_bounded(2 * power.len(), 512 * columns * (32 + train[0]), || {
            let cfar = Cfar::new(rows, columns).guard([0, 0]).train(train);
            let mut plan = cfar.plan::<f32>(&Device::cpu())?;
            plan.run(&power)?;
            plan.run_into(&power, &mut mask)
        });
    }

    // Most cells are hits.
    let power = exponential((1024, 768).f(), 1);
    assert_bounded(power.len(), 512 * 768 * (32 + 10) + 256 * power.len(), || {
        Cfar::new(1024, 768).pfa(0.9).plan::<f32>(&Device::cpu())?.run(&power).map(drop)
    });
}

/// Raises a cap on memory until `work` succeeds. An allocation that cannot fail would abort.
#[track_caller]
fn assert_fails_cleanly<T>(work: impl Fn(&Device) -> Result<T> + Sync) {
    let mut errors = Vec::new();
    counting(2, |tally| {
        let mut cap = 64 << 10;
        loop {
            tally.cap.store(cap, Relaxed);
            let outcome = work(&Device::cpu());
            tally.cap.store(isize::MAX, Relaxed);
            match outcome {
                Err(error) if cap < 1 << 30 => errors.push(error.kind()),
                _ => break assert!(outcome.is_ok()),
            }
            cap += cap / 12;
        }
    });
    assert!(!errors.is_empty() && errors.iter().all(|&kind| kind == ErrorKind::OutOfMemory));
}

#[test]
fn transforms_of_any_length_give_an_error_when_memory_runs_out() {
    let snapshots = single(&noise((2, 2), 1));
    // Primes with a smooth and a rough neighbour, twice a prime, a prime's square, and smooth ones.
    for nfft in [65_537, 65_543, 100_003, 2 * 32_771, 263 * 263, 59_049, 100_000, 1 << 16] {
        let doppler = Doppler::for_nblock(3, 2).nfft(nfft);
        assert_fails_cleanly(|cpu| doppler.plan::<f32>(cpu)?.run(&snapshots));
        assert_fails_cleanly(|cpu| doppler.plan::<f64>(cpu)?.run(&snapshots));
    }
}

#[test]
fn every_stage_gives_an_error_when_memory_runs_out() {
    let signal = single(&noise(1 << 16, 1));
    let many_lags = Caf::new(Blocks { count: 2, len: 2 }, 0..70_000);
    assert_fails_cleanly(|cpu| many_lags.plan::<f32>(cpu)?.run(&signal, &signal));
    let many_rows = Caf::new(Blocks { count: 1 << 15, len: 2 }, 0..1).window(Window::Hann);
    assert_fails_cleanly(|cpu| many_rows.plan::<f64>(cpu)?.run(&signal, &signal));
    let clutter = Clutter::new(1 << 14, 0..300);
    assert_fails_cleanly(|cpu| clutter.plan::<f64>(cpu)?.run(&signal, &signal));

    let power = exponential((160, 160).f(), 1);
    for pfa in [0.1, 0.8] {
        let cfar = Cfar::new(160, 160).train([40, 40]).pfa(pfa);
        assert_fails_cleanly(|cpu| cfar.plan::<f32>(cpu)?.run(&power));
    }
}
