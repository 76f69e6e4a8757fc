//! Copies with non-temporal stores, because an upload runs at a third of its speed from data that
//! is still in a CPU cache.

/// Copies between two slices of the same length.
#[cfg(target_arch = "x86_64")]
pub(crate) fn copy(from: &[u8], to: &mut [u8]) {
    use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};

    let (head, vectors, tail) = bytemuck::pod_align_to_mut::<u8, __m128i>(to);
    let (from_head, from) = from.split_at(head.len());
    let (from_vectors, from_tail) = from.as_chunks::<{ size_of::<__m128i>() }>();
    head.copy_from_slice(from_head);
    tail.copy_from_slice(from_tail);
    for (vector, &bytes) in vectors.iter_mut().zip(from_vectors) {
        // SAFETY: it is aligned, and is not touched again before the fence.
        unsafe { _mm_stream_si128(vector, bytemuck::cast(bytes)) };
    }
    // SAFETY: every x86-64 processor has SSE.
    unsafe { _mm_sfence() };
}

#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn copy(from: &[u8], to: &mut [u8]) {
    to.copy_from_slice(from);
}

#[test]
fn every_byte_is_copied_at_any_alignment() {
    let from: Vec<u8> = (1..=100).collect();
    for start in 0..20 {
        for len in [0, 3, 16, 47, 80] {
            let mut to = [0; 100];
            copy(&from[3..][..len], &mut to[start..][..len]);
            let want = [&[0; 20][..start], &from[3..][..len], &[0; 100][start + len..]].concat();
            assert_eq!(to[..], want);
        }
    }
}
