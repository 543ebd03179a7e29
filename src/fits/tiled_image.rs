//! A tile-compressed image: where its tiles are, and where their pixels belong.

use super::cfitsio::damaged;
use super::encoding::{Encoding, Format};
use super::stream::{check_unpacked_size, temporary_file, unpacking};
use super::tile::{Codec, Quantisation, Tile};
use super::{Array, FitsFile, Hdu, Table};
use crate::Result;
use crate::error::{Context, bad, try_resize};
use crate::observer::Control;
use crate::parallel::{chunks, try_fold};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// A row of tiles is unpacked in memory, so its size is limited. One tile of 16,384² fits.
const MAX_ROW_PIXELS: usize = 1 << 28;

pub struct TiledImage<'a> {
    file: &'a FitsFile,
    hdu: &'a Hdu,
    table: Table,
    /// The table's rows, without the heap.
    rows: Vec<u8>,
    heap_start: usize,
    /// Width, height and depth. Higher axes only stack such cubes.
    shape: [usize; 3],
    cubes: usize,
    tile: [usize; 3],
    encoding: Encoding,
    codec: Codec,
    /// One for each tile, or none if the image is not quantised.
    quantisations: Vec<Quantisation>,
}

#[derive(Default)]
struct Buffers {
    input: Vec<u8>,
    integers: Vec<i32>,
    tile: Vec<u8>,
    row: Vec<u8>,
}

impl<'a> TiledImage<'a> {
    pub fn new(file: &'a FitsFile, hdu: &'a Hdu) -> Result<Self> {
        let header = &hdu.header;
        let axes = hdu.image_axes()?;
        let (mut shape, mut tile) = ([1; 3], [1; 3]);
        for (axis, &len) in axes.iter().enumerate() {
            let size =
                header.size(&format!("ZTILE{}", axis + 1), Some(if axis == 0 { len } else { 1 }))?.min(len);
            match size {
                1.. if axis < 3 => (shape[axis], tile[axis]) = (len, size),
                1 => {}
                _ => return Err(bad!("ZTILE{} = {size} is not supported", axis + 1)),
            }
        }
        let cubes = axes.iter().skip(3).product();
        let format = Format::from_bitpix(header, "ZBITPIX")?;
        check_unpacked_size((axes.iter().product::<usize>() * format.bytes()) as u64)?;
        if shape[0] * tile[1] * tile[2] > MAX_ROW_PIXELS {
            return Err(bad!("a row of its tiles exceeds the limit of {MAX_ROW_PIXELS} pixels"));
        }

        let table = Table::new(hdu)?;
        let tiles = (0..3).map(|axis| shape[axis].div_ceil(tile[axis])).product::<usize>() * cubes;
        if table.rows != tiles {
            return Err(bad!("it holds {} tiles where its header implies {tiles}", table.rows));
        }
        let mut rows = vec![];
        file.bytes.read_exact_at(try_resize(&mut rows, table.rows * table.row_bytes)?, hdu.data_start)?;
        let null = if header.text("ZBLANK").is_some() { "ZBLANK" } else { "BLANK" };
        let encoding = Encoding::new(format, header, ["BSCALE", "BZERO", null])?;
        let (heap_start, codec) =
            (header.size("THEAP", Some(rows.len()))?, Codec::new(header, encoding.zero)?);
        let quantisations = read_quantisations(file, hdu, &table, format)?;
        Ok(Self { file, hdu, table, rows, heap_start, shape, cubes, tile, encoding, codec, quantisations })
    }

    /// Unpacks the whole image into a temporary file.
    pub fn unpack(&self, control: Control) -> Result<(File, Array)> {
        let unpacked = temporary_file()?;
        let [width, height, depth] = self.shape;
        let size = self.encoding.format.bytes();
        let [columns, rows, layers] = [0, 1, 2].map(|axis| chunks(0..self.shape[axis], self.tile[axis]));
        let slabs = (0..self.cubes)
            .flat_map(|cube| layers.clone().map(move |z| cube * depth + z.start..cube * depth + z.end));
        let tile_rows = slabs.flat_map(|z| rows.clone().map(move |y| (z.clone(), y))).enumerate();

        let threads = control.threads.min(self.table.rows / columns.len());
        try_fold(tile_rows, threads, |buffers: &mut Buffers, (number, (z, y))| {
            let lines = z.len() * y.len();
            let row = try_resize(&mut buffers.row, lines * width * size)?;
            for (index, x) in (number * columns.len()..).zip(columns.clone()) {
                let tile = try_resize(&mut buffers.tile, lines * x.len() * size)?;
                self.read_tile(index, x.len(), &mut buffers.input)?.unpack(
                    &mut buffers.input,
                    &mut buffers.integers,
                    tile,
                )?;
                for (line, part) in row.chunks_exact_mut(width * size).zip(tile.chunks_exact(x.len() * size))
                {
                    line[x.start * size..x.end * size].copy_from_slice(part);
                }
            }
            for (plane, bytes) in z.zip(row.chunks_exact(y.len() * width * size)) {
                unpacked
                    .write_all_at(bytes, ((plane * height + y.start) * width * size) as u64)
                    .about(unpacking())?;
            }
            control.proceed()
        })?;
        Ok((unpacked, Array::contiguous(0, self.encoding)))
    }

    /// Puts a tile's compressed bytes in `input`, and says how to unpack them.
    fn read_tile(&self, index: usize, width: usize, input: &mut Vec<u8>) -> Result<Tile> {
        // A tile that could not be quantised is kept whole in another column.
        let places = [
            ("COMPRESSED_DATA", self.codec, self.quantisations.get(index).copied()),
            ("GZIP_COMPRESSED_DATA", Codec::Gzip { shuffled: false }, None),
            ("UNCOMPRESSED_DATA", Codec::Stored, None),
        ];
        for (column, codec, quantisation) in places {
            let bytes = self.heap_bytes(column, index)?;
            if !bytes.is_empty() {
                input.clear();
                self.file.bytes.read_exact_at(
                    try_resize(input, bytes.len())?,
                    self.hdu.data_start + bytes.start as u64,
                )?;
                return Ok(Tile { codec, format: self.encoding.format, quantisation, width });
            }
        }
        Err(damaged())
    }

    /// Where in the HDU's data a column of variable length keeps one row's array.
    fn heap_bytes(&self, column: &str, row: usize) -> Result<Range<usize>> {
        let Some(column) = self.table.column(&[column]) else { return Ok(0..0) };
        let (word, item_bytes) = column.descriptor().ok_or_else(damaged)?;
        let descriptor = &self.rows[row * self.table.row_bytes + column.offset..][..2 * word];
        let [count, offset] = [&descriptor[..word], &descriptor[word..]]
            .map(|bytes| bytes.iter().fold(0, |value, &byte| value << 8 | usize::from(byte)));
        let start = self.heap_start.saturating_add(offset);
        let end = start.saturating_add(count.saturating_mul(item_bytes));
        if count == 0 || end as u64 <= self.hdu.data_bytes { Ok(start..end) } else { Err(damaged()) }
    }
}

fn read_quantisations(
    file: &FitsFile,
    hdu: &Hdu,
    table: &Table,
    format: Format,
) -> Result<Vec<Quantisation>> {
    // ZSCALE, ZZERO and ZBLANK are each either a column, or a header card that applies to all tiles.
    let per_tile = |name: &str| -> Result<Option<Vec<f64>>> {
        match table.column(&[name]) {
            Some(column) if column.len == table.rows => column.values(file).map(Some),
            Some(_) => Err(bad!("column {name} must hold one number for each tile")),
            None => Ok(hdu.header.real(name)?.map(|value| vec![value; table.rows])),
        }
    };
    if table.column(&["COMPRESSED_DATA"]).and_then(super::Column::descriptor).is_none() {
        return Err(bad!("the compressed image lacks its COMPRESSED_DATA column"));
    }
    if !format.is_float() && table.column(&["ZBLANK"]).is_some() {
        return Err(bad!("an integer image with a null value for each tile is not supported"));
    }
    let method = hdu.header.word("ZQUANTIZ");
    let Some(scales) = per_tile("ZSCALE")?.filter(|_| method != "NONE") else { return Ok(vec![]) };
    let (zeros, nulls) = (per_tile("ZZERO")?, per_tile("ZBLANK")?);
    let first_seed = match method.as_str() {
        "" | "NO_DITHER" => None,
        "SUBTRACTIVE_DITHER_1" | "SUBTRACTIVE_DITHER_2" => Some(hdu.header.size("ZDITHER0", Some(1))? + 9999),
        _ => return Err(bad!("quantisation '{method}' is not supported")),
    };
    let quantisation = |(tile, scale)| Quantisation {
        scale,
        zero: zeros.as_ref().map_or_default(|zeros: &Vec<f64>| zeros[tile]),
        null: nulls.as_ref().map(|nulls: &Vec<f64>| nulls[tile]),
        dither: first_seed.map(|first| first + tile),
        keeps_zeros: method == "SUBTRACTIVE_DITHER_2",
    };
    Ok(scales.into_iter().enumerate().map(quantisation).collect())
}
