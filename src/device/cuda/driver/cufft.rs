//! Batches of 1-D transforms by cuFFT.

use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::cufft::sys;

use super::bindings::Cufft;
use crate::array::Precision;
use crate::base::error::{Error, ErrorKind, Result};
use crate::device::cuda::{Buffer, Gpu};

/// A run needs a plan for its full batches and one for the rest, forwards and perhaps back.
const KEPT_PLANS: usize = 8;

/// Plans for one length, by batch size, with one work area between them.
pub(crate) struct CufftPlans {
    gpu: Arc<Gpu>,
    len: usize,
    precision: Precision,
    /// The most recently used comes last.
    plans: Vec<BatchPlan>,
    work_area: Buffer,
}

struct BatchPlan {
    gpu: Arc<Gpu>,
    handle: sys::cufftHandle,
    batch: usize,
}

impl Drop for BatchPlan {
    fn drop(&mut self) {
        let Ok(cufft) = self.gpu.libraries.cufft() else { return };
        self.gpu.settle();
        // SAFETY: the plan is live, and its transforms are done.
        let _ = self.gpu.within(|| unsafe { cufft.cufftDestroy(self.handle) });
    }
}

impl CufftPlans {
    pub fn new(gpu: &Arc<Gpu>, len: usize, precision: Precision) -> Self {
        Self { gpu: gpu.clone(), len, precision, plans: Vec::new(), work_area: Buffer::empty(gpu) }
    }

    /// Enqueues `batch` unscaled transforms of packed columns. `from` may be `to`.
    ///
    /// # Safety
    /// Each holds `batch · len` aligned complex values on this GPU until the stream has passed the
    /// transform.
    pub unsafe fn transform(
        &mut self,
        from: *mut u8,
        to: *mut u8,
        batch: usize,
        inverse: bool,
    ) -> Result<()> {
        if self.gpu.is_in_dry_run() {
            return Ok(());
        }
        let plan = self.plan(batch)?;
        let sign = if inverse { 1 } else { -1 };
        // SAFETY: the work area is as large as any plan asked for.
        self.call(batch, |cufft| unsafe {
            cufft.cufftSetWorkArea(plan, self.work_area.first().cast())
        })?;
        // SAFETY: the plan is for this precision and batch. The rest is the caller's promise.
        self.call(batch, |cufft| unsafe {
            match self.precision {
                Precision::Single => cufft.cufftExecC2C(plan, from.cast(), to.cast(), sign),
                Precision::Double => cufft.cufftExecZ2Z(plan, from.cast(), to.cast(), sign),
            }
        })
    }

    fn plan(&mut self, batch: usize) -> Result<sys::cufftHandle> {
        let plan = match self.plans.iter().position(|plan| plan.batch == batch) {
            Some(index) => self.plans.remove(index),
            None => self.new_plan(batch)?,
        };
        if self.plans.len() == KEPT_PLANS {
            self.plans.remove(0);
        }
        let handle = plan.handle;
        self.plans.push(plan);
        Ok(handle)
    }

    fn new_plan(&mut self, batch: usize) -> Result<BatchPlan> {
        let mut handle = 0;
        // SAFETY: the pointer is to a live value.
        self.call(batch, |cufft| unsafe { cufft.cufftCreate(&mut handle) })?;
        let plan = BatchPlan { gpu: self.gpu.clone(), handle, batch };
        let kind = match self.precision {
            Precision::Single => sys::cufftType::CUFFT_C2C,
            Precision::Double => sys::cufftType::CUFFT_Z2Z,
        };
        let mut len = self.len as i64;
        let mut work_bytes = 0;
        // SAFETY: the plan is live and not yet made.
        self.call(batch, |cufft| unsafe { cufft.cufftSetAutoAllocation(handle, 0) })?;
        // Rank 1 with a batch, never rank 2. With no `embed` arrays the columns are packed, `len`
        // apart.
        // SAFETY: the plan is live, and the pointers are to live values.
        self.call(batch, |cufft| unsafe {
            cufft.cufftMakePlanMany64(
                handle,
                1,
                &mut len,
                null_mut(),
                1,
                len,
                null_mut(),
                1,
                len,
                kind,
                batch as i64,
                &mut work_bytes,
            )
        })?;
        // SAFETY: the stream lives as long as the device, which the plan holds.
        self.call(batch, |cufft| unsafe { cufft.cufftSetStream(handle, self.gpu.stream.cast()) })?;
        // cuFFT refuses a null work area even when it needs none.
        self.work_area.reserve(work_bytes.max(1))?;
        Ok(plan)
    }

    fn call(&self, batch: usize, call: impl FnOnce(&Cufft) -> sys::cufftResult) -> Result<()> {
        let cufft = self.gpu.libraries.cufft()?;
        let status = self.gpu.within(|| call(cufft))?;
        let kind = match status {
            sys::cufftResult::CUFFT_SUCCESS => return Ok(()),
            sys::cufftResult::CUFFT_ALLOC_FAILED => ErrorKind::OutOfMemory,
            _ => ErrorKind::Cuda,
        };
        Err(Error::new(
            kind,
            format!("cuFFT failed on {batch} transforms of {} points: {status:?}", self.len),
        ))
    }
}
