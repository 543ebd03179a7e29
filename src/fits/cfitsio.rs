//! Every call into CFITSIO: its tile decoders and its checksum encoder.
//!
//! The decoders trust their input and read past its end if it is damaged. So each wrapper checks
//! what the decoder would trust, and pads the input by the most that it could read.

use crate::Result;
use crate::error::{bad, try_resize};
use std::ffi::c_int;

// These are in CFITSIO but not in its Rust bindings. Later releases change them, so Cargo.toml pins the version.
unsafe extern "C" {
    fn fits_rdecomp(input: *const u8, len: c_int, out: *mut i32, count: c_int, block: c_int) -> c_int;
    fn fits_rdecomp_short(input: *const u8, len: c_int, out: *mut i16, count: c_int, block: c_int) -> c_int;
    fn fits_rdecomp_byte(input: *const u8, len: c_int, out: *mut u8, count: c_int, block: c_int) -> c_int;
    fn pl_l2pi(list: *const i16, first: c_int, out: *mut i32, count: c_int) -> c_int;
    fn fits_hdecompress64(
        input: *const u8,
        smooth: c_int,
        out: *mut i64,
        ny: *mut c_int,
        nx: *mut c_int,
        scale: *mut c_int,
        status: *mut c_int,
    ) -> c_int;
}

pub(super) fn damaged() -> crate::Error {
    bad!("a compressed tile is damaged")
}

fn to_int(value: usize) -> Result<c_int> {
    c_int::try_from(value).map_err(|_| damaged())
}

/// CFITSIO takes a lock to report an error, and that lock must be set up first.
fn initialise() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    // SAFETY: it takes no arguments and runs once.
    ONCE.call_once(|| _ = unsafe { fitsio::sys::fits_init_cfitsio() });
}

/// The sixteen characters of a `CHECKSUM` card that bring an HDU with this sum to all ones.
pub(super) fn encode_checksum(sum: u32) -> String {
    let mut text = [0_u8; 17];
    // SAFETY: it writes sixteen characters and a NUL.
    unsafe { fitsio::sys::ffesum(sum.into(), 1, text.as_mut_ptr().cast()) };
    String::from_utf8_lossy(&text[..16]).into()
}

pub(super) fn rice(input: &mut Vec<u8>, value_bytes: usize, block: usize, out: &mut [i32]) -> Result<()> {
    type Decoder<T> = unsafe extern "C" fn(*const u8, c_int, *mut T, c_int, c_int) -> c_int;
    fn run<T: Copy + bytemuck::Zeroable + Into<i32>>(
        decoder: Decoder<T>,
        input: &[u8],
        [len, block]: [c_int; 2],
        out: &mut [i32],
    ) -> Result<()> {
        let mut values = vec![];
        try_resize(&mut values, out.len())?;
        // SAFETY: it writes `out.len()` values, and `rice` has padded the input.
        let status = unsafe { decoder(input.as_ptr(), len, values.as_mut_ptr(), to_int(out.len())?, block) };
        out.iter_mut().zip(values).for_each(|(out, value)| *out = value.into());
        if status == 0 { Ok(()) } else { Err(damaged()) }
    }
    if !(1..=4096).contains(&block) {
        return Err(bad!("a Rice block of {block} pixels is not supported"));
    }
    initialise();
    let sizes = [to_int(input.len())?, to_int(block)?];
    // The decoder checks for the end only after each block. In 0xff padding, a value takes at most five bytes.
    input.resize(input.len() + 8 * block + 16, 0xff);
    match value_bytes {
        1 => run(fits_rdecomp_byte, input, sizes, out),
        2 => run(fits_rdecomp_short, input, sizes, out),
        4 => run(fits_rdecomp, input, sizes, out),
        _ => Err(bad!("Rice compression of {value_bytes}-byte values is not supported")),
    }
}

pub(super) fn plio(input: &[u8], out: &mut [i32]) -> Result<()> {
    // Add a zero word, since the last PLIO instruction may read one word past the list.
    let list: Vec<i16> =
        input.as_chunks().0.iter().map(|&word| i16::from_be_bytes(word)).chain([0]).collect();
    let (first, len) = match list[..] {
        [_, _, len @ (1..), ..] => (3, i64::from(len)),
        [_, first @ (0..), _, low, high, ..] => (first, (i64::from(high) << 15) + i64::from(low)),
        _ => return Err(damaged()),
    };
    if len < i64::from(first).max(1) || len >= list.len() as i64 {
        return Err(damaged());
    }
    // SAFETY: it reads the words from `first` to `len` and one more, and writes `out.len()` values.
    unsafe { pl_l2pi(list.as_ptr(), 1, out.as_mut_ptr(), to_int(out.len())?) };
    Ok(())
}

pub(super) fn hcompress(input: &mut Vec<u8>, width: usize, smooth: bool, out: &mut [i32]) -> Result<()> {
    // The decoder's work space and the input's padding take up to 40 bytes a pixel.
    const MAX_PIXELS: usize = 1 << 26;
    if out.len() > MAX_PIXELS {
        return Err(bad!("an HCOMPRESS tile exceeds the limit of {MAX_PIXELS} pixels"));
    }
    let height = out.len() / width;
    let head: &[u8; 25] = input.first_chunk().ok_or_else(damaged)?;
    let expected = [to_int(height)?.to_be_bytes(), to_int(width)?.to_be_bytes()];
    let bit_planes = head[22..].iter().copied().map(usize::from).max().unwrap_or(0);
    if head[2..10] != *expected.as_flattened() || width.min(height) < 4 || bit_planes > 62 {
        return Err(damaged());
    }
    initialise();
    // No bit plane takes more than three bits a pixel, nor the signs more than one.
    let padded = input.len() + (bit_planes + 1) * (out.len() + 64) / 2;
    // Pad with 0xff: zeros would make a truncated stream look complete.
    input.try_reserve_exact(padded - input.len())?;
    input.resize(padded, 0xff);
    let mut work: Vec<i64> = vec![];
    try_resize(&mut work, out.len())?;
    let [mut ny, mut nx, mut scale, mut status] = [0; 4];
    // SAFETY: the stream's own size is that of `work`, and the input is padded.
    let status = unsafe {
        fits_hdecompress64(
            input.as_ptr(),
            smooth.into(),
            work.as_mut_ptr(),
            &raw mut ny,
            &raw mut nx,
            &raw mut scale,
            &raw mut status,
        )
    };
    // The decoder packs its results as i32 at the start of `work`.
    out.copy_from_slice(&bytemuck::cast_slice(&work)[..out.len()]);
    if status == 0 { Ok(()) } else { Err(damaged()) }
}
