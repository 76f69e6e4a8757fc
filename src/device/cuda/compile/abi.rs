//! Ties the Rust types of a kernel's arguments to its C++ parameters.
//!
//! Each type writes assertions about its counterpart, and NVRTC compiles them with the kernel. So a
//! kernel that disagrees with its launch does not compile. See kernels/abi.cuh.

use std::ffi::c_void;

use num_complex::Complex64;

/// C++ that compiles only if a kernel's types agree with Rust's.
#[derive(Default)]
pub(crate) struct Assertions {
    source: String,
    aliases: usize,
}

impl Assertions {
    /// The assertions for the parameters of `instance`, a kernel with its template arguments.
    pub(crate) fn source_for<A: Arguments>(instance: &str) -> String {
        let mut assertions = Self::default();
        let list = assertions.alias(&format!("ParametersOf<decltype({instance})>::List"));
        A::assert_parameters(&list, &mut assertions);
        assertions.source
    }

    /// A short name for a C++ type.
    fn alias(&mut self, c_type: &str) -> String {
        self.aliases += 1;
        let name = format!("Checked{}", self.aliases);
        self.source += &format!("using {name} = {c_type};\n");
        name
    }

    fn require<T>(&mut self, condition: &str) {
        let name = std::any::type_name::<T>();
        self.source += &format!("static_assert({condition}, \"it differs from Rust's {name}\");\n");
    }

    /// Requires `c_type` to be laid out as `T` is.
    fn require_mirror<T: Mirrored>(&mut self, c_type: &str) {
        let name = self.alias(c_type);
        self.require::<T>(&format!("sizeof({name}) == {}", size_of::<T>()));
        T::assert_contents(&name, self);
    }

    /// For [`mirror!`]. The function only names the field's type.
    pub fn require_field<S, T: Mirrored>(
        &mut self,
        c_type: &str,
        field: &str,
        offset: usize,
        _: fn(&S) -> &T,
    ) {
        self.require_mirror::<T>(&format!("decltype({c_type}::{field})"));
        // NVRTC has no standard `offsetof`, so users' builds do not depend on this extension.
        if cfg!(test) {
            self.require::<S>(&format!("__INTADDR__(&(({c_type}*)0)->{field}) == {offset}"));
        }
    }
}

/// A type that kernels take, or read from memory, byte for byte.
pub(crate) trait Mirrored: Copy {
    /// Adds what must hold of `c_type` beside its size.
    fn assert_contents(c_type: &str, assertions: &mut Assertions);
}

/// Implements [`Mirrored`] for a `repr(C)` struct, whose C++ counterpart has fields of the same
/// names.
macro_rules! mirror {
    ($name:ty { $($field:ident),* $(,)? }) => {
        impl $crate::device::cuda::Mirrored for $name {
            fn assert_contents(c_type: &str, assertions: &mut $crate::device::cuda::Assertions) {
                let _lists_every_field = |Self { $($field: _),* }: Self| ();
                $(
                    let name = stringify!($field);
                    let offset = std::mem::offset_of!(Self, $field);
                    assertions.require_field(c_type, name, offset, |own: &Self| &own.$field);
                )*
            }
        }
    };
}
pub(crate) use mirror;

mirror!(Complex64 { re, im });

macro_rules! numbers {
    ($($number:ty => $half:literal),*) => {$(
        impl Mirrored for $number {
            fn assert_contents(c_type: &str, assertions: &mut Assertions) {
                assertions.require::<Self>(&format!("{c_type}(1) / 2 == {}", $half));
            }
        }
    )*};
}
numbers!(usize => "0", isize => "0", i64 => "0", f64 => "0.5");

/// Only its size is checked.
impl<T: Mirrored, const N: usize> Mirrored for [T; N] {
    fn assert_contents(_: &str, _: &mut Assertions) {}
}

/// An address on the GPU of values whose type is chosen at run time.
impl Mirrored for *mut u8 {
    fn assert_contents(c_type: &str, assertions: &mut Assertions) {
        assertions.alias(&format!("PointeeOf<{c_type}>::Type"));
    }
}

impl<T: Mirrored> Mirrored for *mut T {
    fn assert_contents(c_type: &str, assertions: &mut Assertions) {
        assertions.require_mirror::<T>(&format!("PointeeOf<{c_type}>::Type"));
    }
}

/// All of a kernel's arguments, as a tuple.
pub(crate) trait Arguments: Copy {
    /// Adds what must hold of `list`, the kernel's parameter types.
    fn assert_parameters(list: &str, assertions: &mut Assertions);

    /// The address of each argument, as the driver takes them.
    fn addresses(&mut self) -> impl AsMut<[*mut c_void]>;
}

macro_rules! tuples {
    ($($len:literal: $($index:tt $name:ident),*;)*) => {$(
        impl<$($name: Mirrored),*> Arguments for ($($name,)*) {
            fn assert_parameters(list: &str, assertions: &mut Assertions) {
                assertions.require::<Self>(&format!("{list}::LEN == {}", $len));
                $(
                    let parameter = format!("TypeAt<{}, {list}>::Type", $index);
                    assertions.require_mirror::<$name>(&parameter);
                )*
            }

            fn addresses(&mut self) -> impl AsMut<[*mut c_void]> {
                [$((&raw mut self.$index).cast::<c_void>()),*]
            }
        }
    )*};
}
tuples! {
    2: 0 A, 1 B;
    3: 0 A, 1 B, 2 C;
    4: 0 A, 1 B, 2 C, 3 D;
    5: 0 A, 1 B, 2 C, 3 D, 4 E;
    6: 0 A, 1 B, 2 C, 3 D, 4 E, 5 F;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::array::Precision;
    use crate::device::cuda::compile::compiler::{Architecture, compile, installed_nvrtc};
    use crate::device::cuda::{KernelSpec, Reader, ReaderType, Writer};

    #[test]
    fn the_driver_gets_each_argument_in_order() {
        let mut arguments = (7usize, 0.5f64, -3i64);
        let want = [
            (&raw const arguments.0).addr(),
            (&raw const arguments.1).addr(),
            (&raw const arguments.2).addr(),
        ];
        let got: Vec<_> = arguments.addresses().as_mut().iter().map(|at| at.addr()).collect();
        assert_eq!(got, want);
    }

    /// Whether `sum_columns(Cells, Complex<double>*, Index, Index)` compiles with these arguments.
    fn compiles<A: Arguments>() -> bool {
        let nvrtc = installed_nvrtc(13);
        let [cells, ..] = ReaderType::samples(Precision::Double);
        let spec = KernelSpec::<A>::plain("passes.cu", format!("sum_columns<{cells}>"));
        let architecture = Architecture { number: 90, is_machine_code: false };
        let Err(error) = compile(&nvrtc, &spec.source().text, &spec.instance, architecture) else {
            return true;
        };
        let log = error.to_string();
        assert!(log.contains("differs from Rust's") || log.contains("incomplete type"), "{log}");
        false
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_a_kernel_only_with_its_own_arguments() {
        #[derive(Clone, Copy)]
        #[repr(C)]
        struct Swapped {
            im: f64,
            re: f64,
        }
        mirror!(Swapped { im, re });

        assert!(compiles::<(Reader, *mut Complex64, usize, usize)>());
        assert!(!compiles::<(Reader, *mut Complex64, usize)>(), "one too few");
        assert!(!compiles::<(Writer, *mut Complex64, usize, usize)>(), "a struct's size");
        assert!(!compiles::<(Reader, *mut f64, usize, usize)>(), "the size of what is in memory");
        assert!(!compiles::<(Reader, *mut Swapped, usize, usize)>(), "the order of fields");
        assert!(!compiles::<(Reader, *mut Complex64, f64, usize)>(), "a float for an integer");
        assert!(!compiles::<(Reader, *mut Complex64, usize, *mut u8)>(), "a pointer for one");
    }
}
