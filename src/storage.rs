//! Bytes that any thread can read and write by position: a file, or memory in its place.

use crate::{Error, Result, memory};
use memmap2::{Mmap, MmapMut};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

/// The size of a huge page.
const CHUNK: usize = 1 << 21;

pub trait Storage: FileExt + Send + Sync {
    fn size(&self) -> io::Result<u64>;

    /// Reserves `bytes`, so that a shortage of space shows before the work starts.
    fn reserve(&self, bytes: u64) -> Result<()>;

    /// The whole contents as one slice.
    fn map(&self) -> io::Result<Mmap>;
}

impl Storage for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn reserve(&self, bytes: u64) -> Result<()> {
        if let Ok(disk) = nix::sys::statvfs::fstatvfs(self) {
            let free = u128::from(disk.blocks_free()) * u128::from(disk.fragment_size());
            if disk.blocks() > 0 && u128::from(bytes) > free {
                let cause =
                    format!("no space left on the disk: the output needs {bytes} bytes and {free} are free");
                return Err(Error::File(cause, ErrorKind::StorageFull));
            }
        }
        // Not every file system can do this, and a real shortage will also show in the writes.
        #[cfg(target_os = "linux")]
        let _ =
            nix::fcntl::fallocate(self, nix::fcntl::FallocateFlags::empty(), 0, bytes as nix::libc::off_t);
        Ok(self.set_len(bytes)?)
    }

    fn map(&self) -> io::Result<Mmap> {
        // SAFETY: another program may change the file, which no call can prevent. Its bytes are only copied out,
        // and a job checks that its inputs are unchanged before it writes anything.
        unsafe { Mmap::map(self) }
    }
}

/// Storage in memory that grows as it is written. Each chunk has its own lock, so threads seldom wait.
#[derive(Default)]
pub struct Memory {
    chunks: Mutex<Vec<Arc<Mutex<MmapMut>>>>,
    size: AtomicU64,
}

impl Memory {
    /// Calls `access` with up to `len` bytes from `offset`, stopping at the chunk's end. Returns how many.
    fn access(&self, offset: u64, len: usize, access: impl FnOnce(&mut [u8])) -> io::Result<usize> {
        let (number, start) = (offset as usize / CHUNK, offset as usize % CHUNK);
        let mut chunks = self.chunks.lock().unwrap_or_else(PoisonError::into_inner);
        while chunks.len() <= number {
            let chunk = MmapMut::map_anon(CHUNK)?;
            // Huge pages save page faults. The first chunk goes without, since the store may stay small.
            #[cfg(target_os = "linux")]
            let _ = (!chunks.is_empty()).then(|| chunk.advise(memmap2::Advice::HugePage));
            chunks.push(Arc::new(Mutex::new(chunk)));
        }
        let (chunk, len) = (chunks[number].clone(), len.min(CHUNK - start));
        drop(chunks);
        access(&mut chunk.lock().unwrap_or_else(PoisonError::into_inner)[start..start + len]);
        Ok(len)
    }
}

impl FileExt for Memory {
    fn read_at(&self, out: &mut [u8], offset: u64) -> io::Result<usize> {
        match out.len().min(self.size()?.saturating_sub(offset) as usize) {
            0 => Ok(0),
            len => self.access(offset, len, |part| out[..part.len()].copy_from_slice(part)),
        }
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        self.size.fetch_max(offset + bytes.len() as u64, Relaxed);
        self.access(offset, bytes.len(), |part| part.copy_from_slice(&bytes[..part.len()]))
    }
}

impl Storage for Memory {
    fn size(&self) -> io::Result<u64> {
        Ok(self.size.load(Relaxed))
    }

    fn reserve(&self, bytes: u64) -> Result<()> {
        memory::require(bytes as usize, "the maps").map(|()| self.size.store(bytes, Relaxed))
    }

    fn map(&self) -> io::Result<Mmap> {
        let mut copy = MmapMut::map_anon(self.size()? as usize)?;
        self.read_exact_at(&mut copy, 0)?;
        copy.make_read_only()
    }
}

/// Reads a storage from start to end.
pub struct Cursor<'a> {
    pub storage: &'a dyn Storage,
    pub position: u64,
}

impl<'a> Cursor<'a> {
    pub fn new(storage: &'a dyn Storage) -> Self {
        Self { storage, position: 0 }
    }
}

impl Read for Cursor<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.storage.read_at(out, self.position).inspect(|&count| self.position += count as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_reads_back_what_was_written_across_chunks() {
        let (memory, bytes) = (Memory::default(), Vec::from_iter((0..2 * CHUNK).map(|at| (at % 251) as u8)));
        memory.write_all_at(&bytes, 7).unwrap();
        let mut all = vec![];
        Cursor::new(&memory).read_to_end(&mut all).unwrap();
        assert!(all[..7] == [0; 7] && all[7..] == bytes && all == memory.map().unwrap()[..]);
    }
}
