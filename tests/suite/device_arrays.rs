//! Arrays that stay on a device, stream order, and the door for a caller's own CUDA code.

use ambfunc::ndarray::{Array2, Array3, ShapeBuilder, s};
use ambfunc::num_complex::Complex32;
use ambfunc::{
    Blocks, CafPlan, Device, DeviceArray, Doppler, DopplerPlan, ErrorKind, Input, Output,
    Snapshots, SnapshotsPlan,
};

use crate::devices::{Setup, gpu};
use crate::oracle::{self, POISON, assert_matches, noise, single};

once_on_each_device! {
    arrays_come_back_as_they_went_up,
    large_arrays_cross_in_pieces_from_several_threads,
}

on_every_device! {
    runs_into_device_arrays_happen_in_order,
    borrowed_memory_may_have_any_strides,
}

const _: () = {
    const fn is_send<T: Send>() {}
    const fn is_shareable<T: Clone + Send + Sync>() {}
    is_shareable::<Device>();
    is_send::<(
        CafPlan<f32>,
        DopplerPlan<f64>,
        SnapshotsPlan<f32>,
        DeviceArray<f32, ambfunc::ndarray::Ix2>,
    )>();
};

fn arrays_come_back_as_they_went_up(device: &Device) {
    let whole = noise((6, 5, 4), 1);
    for array in
        [whole.view(), whole.t(), whole.slice(s![..;-2, 1.., ..1]), whole.slice(s![.., .., ..0])]
    {
        assert_eq!(device.upload(&array).unwrap().to_host().unwrap(), array);
    }
    assert_eq!(
        device.zeros::<i16, _>((3, 2)).unwrap().to_host().unwrap(),
        Array2::<i16>::zeros((3, 2))
    );
}

/// They are longer than all pinned pieces together, and end within a piece.
fn large_arrays_cross_in_pieces_from_several_threads(device: &Device) {
    let whole = Array2::from_shape_fn((3001, 3503), |(row, column)| (row * 3503 + column) as u32);
    let arrays = [whole.view(), whole.slice(s![..;-1, ..;2]), whole.slice(s![..200, 1..])];
    std::thread::scope(|scope| {
        for array in arrays {
            scope
                .spawn(move || assert!(device.upload(&array).unwrap().to_host().unwrap() == array));
        }
    });
}

/// Each round overwrites the snapshots that the round before is still to read, unless the stream
/// keeps its order.
fn runs_into_device_arrays_happen_in_order(setup: &Setup) {
    let device = &setup.device;
    let blocks = Blocks { count: 60, len: 300 };
    let signals = [1, 2, 3, 4].map(|seed| noise(60 * 300, seed));
    let uploaded = signals.each_ref().map(|signal| device.upload(&single(signal)).unwrap());
    let mut snapshots = device.upload(&Array2::from_elem((59, 40), POISON)).unwrap();
    let mut maps =
        [(); 4].map(|()| device.upload(&Array2::from_elem((64, 40).f(), POISON)).unwrap());
    let mut first = Snapshots::new(blocks, 0..40).plan::<f32>(device).unwrap();
    let mut second = Doppler::for_nblock(60, 40).fft(setup.fft).plan::<f32>(device).unwrap();

    for _ in 0..20 {
        for (surveillance, map) in uploaded.iter().zip(&mut maps) {
            first.run_into(&uploaded[0], surveillance, &mut snapshots).unwrap();
            second.run_into(&snapshots, map).unwrap();
        }
    }
    drop((uploaded, snapshots, first, second));
    device.synchronize().unwrap();
    for (index, (surveillance, map)) in signals.iter().zip(&maps).enumerate() {
        assert_matches(
            &map.to_host().unwrap(),
            &oracle::map(&oracle::snapshots(&signals[0], surveillance, blocks, 0..40)),
            index,
        );
    }
}

fn borrowed_memory_may_have_any_strides(setup: &Setup) {
    let device = &setup.device;
    let whole = noise((40, 6).f(), 1);
    let stored = device.upload(&single(&whole)).unwrap();
    let mut output = device.upload(&Array3::from_elem((2, 32, 6).f(), POISON)).unwrap();
    // SAFETY: the input is every other row from the last one up, and the output every other cell.
    // Both arrays are on this device and outlive the run.
    let (snapshots, map) = unsafe {
        (
            Input::from_device_ptr(device, stored.as_ptr().wrapping_add(39), &[20, 6], &[-2, 40])
                .unwrap(),
            Output::<Complex32>::from_device_ptr(device, output.as_mut_ptr(), &[32, 6], &[2, 64])
                .unwrap(),
        )
    };
    Doppler::for_nblock(21, 6)
        .fft(setup.fft)
        .plan::<f32>(device)
        .unwrap()
        .run_into(snapshots, map)
        .unwrap();

    let output = output.to_host().unwrap();
    assert_matches(
        &output.slice(s![0, .., ..]),
        &oracle::map(&whole.slice(s![..;-2, ..])),
        "strided",
    );
    assert!(output.slice(s![1, .., ..]).iter().all(|cell| cell.is_nan()));
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_work_goes_into_an_adopted_stream() {
    let owner = gpu();
    // SAFETY: the stream is of the primary context, and its owner is a static.
    let guest = unsafe { Device::cuda_with_stream(0, owner.stream().unwrap()) }.unwrap();
    let snapshots = noise((20, 6).f(), 1);
    let stored = owner.upload(&single(&snapshots)).unwrap();
    let mut map = owner.upload(&Array2::from_elem((32, 6).f(), POISON)).unwrap();
    let mut plan = Doppler::for_nblock(21, 6).plan::<f32>(&guest).unwrap();
    assert_eq!(
        plan.run(&stored).unwrap_err().kind(),
        ErrorKind::InvalidInput,
        "it is another device's array"
    );

    // SAFETY: both arrays are on this GPU, are used in the one stream, and outlive the run.
    let (input, output) = unsafe {
        (
            Input::from_device_ptr(&guest, stored.as_ptr(), stored.shape(), &stored.strides())
                .unwrap(),
            Output::from_device_ptr(&guest, map.as_mut_ptr(), &[32, 6], &[1, 32]).unwrap(),
        )
    };
    plan.run_into(input, output).unwrap();
    assert_matches(&map.to_host().unwrap(), &oracle::map(&snapshots), "adopted");
}

#[cfg(feature = "cuda")]
#[test]
#[ignore = "needs a GPU"]
fn gpu_runs_leave_the_callers_context_alone() {
    let device = gpu();
    let current = move || {
        ambfunc::Caf::new(Blocks { count: 4, len: 8 }, 0..4)
            .plan::<f32>(&device)
            .unwrap()
            .run(&noise(32, 1), &noise(32, 2))
            .unwrap();
        cudarc::driver::result::ctx::get_current().unwrap().is_some()
    };
    assert!(!std::thread::spawn(current).join().unwrap(), "a new thread has no context");
}

#[test]
#[ignore = "needs a GPU, and for a moment all of its memory"]
fn gpu_memory_running_out_says_what_was_needed() {
    let device = Device::cuda(0).unwrap();
    let mut held = Vec::new();
    let error = (0..64)
        .find_map(|_| device.zeros::<u8, _>(60 << 30).map(|array| held.push(array)).err())
        .unwrap();
    assert_eq!(error.kind(), ErrorKind::OutOfMemory);
    assert!(error.to_string().contains("60.0 GiB"), "{error}");
    drop(held);
    assert_eq!(
        device.zeros::<u8, _>(3).unwrap().to_host().unwrap().to_vec(),
        [0; 3],
        "the device still works"
    );
}
