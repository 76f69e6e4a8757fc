//! The C library. It translates pointers and names for `ambfunc::pipeline`.
//!
//! `include/ambfunc.h` documents each function, and its caller's promises.

#![allow(clippy::missing_safety_doc, missing_docs, reason = "the header has the documentation")]

mod arguments;
mod array;
mod calls;
mod matching;
mod plan;
mod report;
mod status;
mod value;

use std::ffi::{CStr, c_char, c_int};
use std::ptr::null_mut;

use ambfunc::Result;
use ambfunc::internal::CachedPlan;

use crate::array::Array;
use crate::plan::Plan;
use crate::report::Report;
use crate::status::{guarded, invalid};
use crate::value::Value;

#[unsafe(no_mangle)]
pub extern "C" fn ambfunc_message() -> *const c_char {
    status::last_message()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ambfunc_find(list: *const Value, name: *const c_char) -> *const Value {
    // SAFETY: the list has an end, and each name is a string.
    let is_it = |value: &&Value| unsafe { CStr::from_ptr(value.name) == CStr::from_ptr(name) };
    // SAFETY: as above.
    let mut values = unsafe { value::listed(list) }.filter(|_| !name.is_null());
    values.find(is_it).map_or(std::ptr::null(), std::ptr::from_ref)
}

#[unsafe(no_mangle)]
pub extern "C" fn ambfunc_report_free(report: Option<Box<Report>>) {
    drop(report);
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ambfunc_plan_new(
    task: *const c_char,
    x: Option<&Array>,
    y: Option<&Array>,
    settings: *const Value,
    plan: Option<&mut *mut Plan>,
) -> c_int {
    guarded(|| {
        let plan = needed(plan, "plan")?;
        *plan = null_mut();
        // SAFETY: the caller's pointers are good during the call.
        let (task, arrays, given) =
            unsafe { (value::text(task, "task")?, array::inputs(x, y)?, value::given(settings)?) };
        *plan = Box::into_raw(Box::new(Plan::new(task, &arrays, given)?));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ambfunc_plan_result(
    plan: Option<&Plan>,
    x: Option<&Array>,
    y: Option<&Array>,
    result: *mut Array,
) -> c_int {
    guarded(|| {
        // SAFETY: the caller's arrays are good during the call.
        let described = needed(plan, "plan")?.result(&unsafe { array::inputs(x, y) }?)?;
        // SAFETY: it points to room for one, which need not have been initialised.
        unsafe { needed(std::ptr::NonNull::new(result), "result")?.write(described) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ambfunc_plan_run(
    plan: Option<&mut Plan>,
    x: Option<&Array>,
    y: Option<&Array>,
    result: Option<&Array>,
    mut report: Option<&mut *mut Report>,
) -> c_int {
    guarded(|| {
        if let Some(report) = &mut report {
            **report = null_mut();
        }
        let plan = needed(plan, "plan")?;
        // SAFETY: the caller's arrays are good during the call, and the result may be written.
        let (arrays, result) =
            unsafe { (array::inputs(x, y)?, needed(result, "result")?.borrow("result")?) };
        let outcome = plan.run(&arrays, result)?;
        if let Some(report) = report {
            *report = plan.report(&arrays, outcome)?.hand_over();
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn ambfunc_plan_free(plan: Option<Box<Plan>>) {
    guarded(|| {
        drop(plan);
        Ok(())
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn ambfunc_free_kept_plans() -> usize {
    std::panic::catch_unwind(CachedPlan::free_all).unwrap_or(0)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ambfunc_call(
    task: *const c_char,
    x: Option<&Array>,
    y: Option<&Array>,
    settings: *const Value,
    report: Option<&mut *mut Report>,
) -> c_int {
    guarded(|| {
        let report = needed(report, "report")?;
        *report = null_mut();
        // SAFETY: the caller's pointers are good during the call.
        let (task, arrays, given) =
            unsafe { (value::text(task, "task")?, array::inputs(x, y)?, value::given(settings)?) };
        *report = calls::call(task, &arrays, given)?.hand_over();
        Ok(())
    })
}

fn needed<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| invalid(format!("{name} is NULL")))
}
