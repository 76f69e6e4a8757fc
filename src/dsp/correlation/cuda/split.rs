//! A correlation that is too long for one thread block, as circular correlations of shorter parts.
//! See kernels/correlation_split.cu. Parts that are still too long are split again.

use std::sync::Arc;

use num_complex::Complex64;

use super::Layout;
use crate::array::{AnyOutput, COLUMN_MAJOR, Input, ROW_MAJOR_PAGES, collected};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::device::cuda::{
    Gpu, KernelSpec, Reader, ReaderType, Specialised, Writer, WriterType, c_type,
};
use crate::device::stage::{Stage, chunks};
use crate::device::{Device, Memory};
use crate::dsp::{Correlation, CorrelationKind};

const FILE: &str = "correlation_split.cu";
const THREADS: usize = 128;
/// The parts of one batch. Batches that fit in L2 lose as much to their launches as they gain.
const BATCH_BYTES: usize = 96 << 20;
/// A thread has no registers for more points.
const MAX_RADIX: usize = 32;
/// Those with no prime factor above 7, whose butterflies are cheap.
const RADICES: [usize; 22] =
    [2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 15, 16, 18, 20, 21, 24, 25, 27, 28, 30, MAX_RADIX];

/// Both signals, the parts, the first task and the number of tasks.
type SplitArguments = (Reader, Reader, *mut u8, usize, usize);
/// The parts, the transposed output, the first task and the number of tasks.
type JoinArguments = (*mut u8, Writer, usize, usize);

/// The numbers of parts that a transform can be split into, ascending from 1 and without end.
pub(super) fn part_counts() -> impl Iterator<Item = usize> {
    let counts = (0..).flat_map(|depth| RADICES.map(|radix| radix * MAX_RADIX.pow(depth)));
    std::iter::once(1).chain(counts)
}

/// The splits that make one of the [`part_counts`], from the last to the first.
pub(super) fn radices(parts: usize) -> impl Iterator<Item = usize> {
    let lefts = std::iter::successors(Some(parts), |left| Some(left / MAX_RADIX));
    lefts.take_while(|&left| left > 1).map(|left| left.min(MAX_RADIX))
}

impl Layout {
    /// That of the parts of the first split. Each task is a page, with a row for each part.
    pub(super) fn of_parts(&self) -> Self {
        let precision = self.fft.precision;
        let parts = self.segments.fft_len / self.fft.len;
        let radix = radices(parts).last().expect("this layout has a split");
        let len = self.segments.fft_len / radix;
        let correlation = Correlation {
            kind: CorrelationKind::Circular,
            replica_len: self.correlation.replica_len.map(|_| len),
            ..Correlation::linear(radix, len, 0, len, precision)
        };
        let segments = correlation.as_a_circle(len).expect("a part is one transform long");
        Self { correlation, segments, ..*self }
    }

    fn split_sizes(&self) -> String {
        let Correlation { rows: radix, block_len: part, precision, .. } =
            self.of_parts().correlation;
        let real = c_type(precision.scalar());
        format!("Split<{real}, {radix}, {part}>, {}, {THREADS}", self.blocks_type())
    }

    pub(super) fn split_kernel(
        &self,
        [reference, surveillance]: [ReaderType; 2],
    ) -> KernelSpec<SplitArguments> {
        let instance = format!("split_blocks<{}, {reference}, {surveillance}>", self.split_sizes());
        KernelSpec::new(FILE, instance, THREADS, 0)
    }

    pub(super) fn join_kernel(&self, output: WriterType) -> KernelSpec<JoinArguments> {
        KernelSpec::new(FILE, format!("join_parts<{}, {output}>", self.split_sizes()), THREADS, 0)
    }
}

/// Each response of `len` bins as `radix` responses, one for each part.
fn split_responses(responses: &[Complex64], len: usize, radix: usize) -> Result<Vec<Complex64>> {
    let part_len = len / radix;
    collected((0..responses.len()).map(|index| {
        let (part, bin) = (index % len / part_len, index % part_len);
        responses[index - index % len + part + radix * bin]
    }))
}

pub(super) struct SplitCorrelation {
    gpu: Arc<Gpu>,
    layout: Layout,
    radix: usize,
    /// The tasks after which the responses repeat. Each batch starts at the first.
    period: usize,
    tasks_in_batch: usize,
    parts: Memory,
    split: Specialised<[ReaderType; 2], SplitArguments>,
    correlate_parts: Box<dyn Stage>,
    join: Specialised<WriterType, JoinArguments>,
}

impl SplitCorrelation {
    pub fn new(
        layout: Layout,
        responses: Option<Vec<Complex64>>,
        device: &Device,
        gpu: &Arc<Gpu>,
    ) -> Result<Self> {
        let len = layout.segments.fft_len;
        let of_parts = layout.of_parts();
        let radix = of_parts.correlation.rows;
        let task_bytes = layout.correlation.signals() * len * layout.fft.precision.complex().size();
        let period = responses.as_ref().map_or(1, |responses| responses.len() / len);
        let responses = responses.map(|whole| split_responses(&whole, len, radix)).transpose()?;
        Ok(Self {
            gpu: gpu.clone(),
            layout,
            radix,
            period,
            tasks_in_batch: (BATCH_BYTES / task_bytes).max(1),
            parts: Memory::empty(device),
            split: Specialised::new(),
            correlate_parts: of_parts.stage(responses, device, gpu)?,
            join: Specialised::new(),
        })
    }
}

impl Stage for SplitCorrelation {
    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        let Self { ref gpu, ref layout, radix, .. } = *self;
        let precision = layout.fft.precision;
        let element = precision.complex();
        layout.correlation.assert_shapes(inputs, &output);
        let lags = output.swap_axes(0, 1);
        let function = Unit::Complex.into();
        // With a replica the kernel reads no reference.
        let signals = [&inputs[0], &inputs[inputs.len() - 1]];
        let reader_types = signals.map(|signal| ReaderType::of(signal, precision));
        let writer_type = WriterType::of(lags.view(), function, precision);
        let split = self.split.get(gpu, reader_types, |types| layout.split_kernel(types))?;
        let join = self.join.get(gpu, writer_type, |output| layout.join_kernel(output))?;
        let [reference, surveillance] = signals.map(|signal| Reader::new(gpu, signal));
        let writer = Writer::new(gpu, &lags, function, precision);

        let len = layout.segments.fft_len;
        let part_len = len / radix;
        let [_, rows, pages] = lags.view().shape;
        let all_tasks = rows * layout.segments.pieces * pages;
        let batch_len = all_tasks.div_ceil(all_tasks.div_ceil(self.tasks_in_batch).max(1)).max(1);
        let batch_len = batch_len.next_multiple_of(self.period);
        for batch in chunks(all_tasks, batch_len) {
            let tasks = batch.len();
            let lines = inputs.len() * tasks;
            let parts = *self.parts.output(element, [len, 1, lines], COLUMN_MAJOR)?.view();
            let sums =
                *self.parts.output(element, [radix, part_len, tasks], ROW_MAJOR_PAGES)?.view();
            let first = self.parts.first();
            // SAFETY: the shapes were checked, and the memory has a transform's room for each
            // line. The sums replace the surveillance signal's parts, which is sound since each
            // part is read whole before its sums are written.
            unsafe {
                let arguments = (reference, surveillance, first, batch.start, tasks);
                gpu.launch_over(split, lines * part_len, arguments)?;
                let parts =
                    [lines - tasks..lines, 0..tasks].map(|pages| Input::new(parts.slice(2, pages)));
                self.correlate_parts.run(&parts[..inputs.len()], AnyOutput::new(sums))?;
                gpu.launch_over(join, tasks * part_len, (first, writer, batch.start, tasks))?;
            }
        }
        Ok(())
    }
}
