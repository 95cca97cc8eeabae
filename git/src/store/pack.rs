//! Reads objects from one pack.

use std::{
    collections::HashMap,
    fmt::Display,
    fs::{self, File, TryLockError},
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
};

use gix::{
    ObjectId,
    objs::Kind,
    odb::pack::{
        self,
        data::decode::{entry, header},
    },
    zlib::Inflate,
};

use super::ledger::{PackRecord, Stamp, pack_file};
use crate::{GitError, HASH};

/// How much a [`Decoder`] remembers.
const RECENT_BYTES: usize = 512 << 10;

pub(super) struct Pack {
    pub record: PackRecord,
    pub index: pack::index::File<Vec<u8>>,
    data: pack::data::File,
    file: File,
    damaged: AtomicBool,
}

impl Pack {
    pub fn open(folder: &Path, record: &PackRecord) -> Result<Self, GitError> {
        let (index_path, data_path) = (pack_file(folder, &record.name, "idx"), pack_file(folder, &record.name, "pack"));
        let index = fs::read(&index_path).map_err(GitError::damaged)?;
        // gix trusts an index's offsets.
        if !ends_in_its_checksum(&index) {
            return Err(GitError::damaged("a pack's index has a wrong checksum"));
        }
        let file = File::open(&data_path).map_err(GitError::damaged)?;
        // For `is_open`. Where nothing can be locked, a full disk only frees less than it hoped.
        let _ = file.try_lock_shared();
        Ok(Self {
            record: record.clone(),
            index: pack::index::File::from_data(index, index_path, HASH).map_err(GitError::damaged)?,
            file,
            data: pack::data::File::at(&data_path, HASH).map_err(GitError::damaged)?,
            damaged: AtomicBool::new(false),
        })
    }

    /// Whether any process is reading this pack.
    pub fn is_open(folder: &Path, record: &PackRecord) -> bool {
        let file = File::open(pack_file(folder, &record.name, "pack"));
        file.is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
    }

    /// The free bytes on its disk, if that has a size.
    pub fn room_beside(&self) -> Option<u64> {
        let disk = rustix::fs::fstatvfs(&self.file).ok().filter(|disk| disk.f_blocks > 0)?;
        Some(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    pub fn is_damaged(&self) -> bool {
        self.damaged.load(Ordering::Relaxed)
    }

    pub fn offset_of(&self, id: &gix::oid) -> Option<u64> {
        self.index.lookup(id).map(|entry| self.index.pack_offset_at_index(entry))
    }

    /// The kind and size of the object at `offset`.
    pub fn header(&self, offset: u64) -> Result<(Kind, u64), GitError> {
        let base = |id: &gix::oid| Ok(self.entry_of(id)?.map(header::ResolvedBase::InPack));
        let header = self.data.decode_header(self.entry(offset)?, &mut Inflate::default(), &base);
        header.map(|header| (header.kind, header.object_size)).map_err(|error| self.damage(error))
    }

    /// The object at `offset`, checked against its id.
    pub fn read(&self, decoder: &mut Decoder, id: ObjectId, offset: u64) -> Result<(Kind, Vec<u8>), GitError> {
        let base = |id: &gix::oid, _: &mut Vec<u8>| Ok(self.entry_of(id)?.map(entry::ResolvedBase::InPack));
        let mut data = Vec::new();
        let decoded =
            self.data.decode_entry(self.entry(offset)?, &mut data, &mut decoder.inflate, &base, &mut decoder.recent);
        let kind = decoded.map_err(|error| self.damage(error))?.kind;
        if gix::objs::compute_hash(HASH, kind, &data).ok() != Some(id) {
            return Err(self.damage(format_args!("object {id} does not match its id")));
        }
        data.shrink_to_fit();
        Ok((kind, data))
    }

    fn entry(&self, offset: u64) -> Result<pack::data::Entry, GitError> {
        // The pack is mapped, and touching a page that was cut off its end would kill the process.
        if !self.file.metadata().is_ok_and(|now| Stamp::from(now) == self.record.data) {
            return Err(self.damage("a pack was changed"));
        }
        self.data.entry(offset).map_err(|error| self.damage(error))
    }

    fn entry_of(&self, id: &gix::oid) -> gix::Result<Option<pack::data::Entry>> {
        self.offset_of(id).map(|offset| self.data.entry(offset)).transpose()
    }

    fn damage(&self, cause: impl Display) -> GitError {
        self.damaged.store(true, Ordering::Relaxed);
        GitError::damaged(cause)
    }
}

fn ends_in_its_checksum(file: &[u8]) -> bool {
    let (body, checksum) = file.split_at(file.len().saturating_sub(HASH.len_in_bytes()));
    let mut hasher = gix::hash::hasher(HASH);
    hasher.update(body);
    hasher.try_finalize().is_ok_and(|sum| sum.as_bytes() == checksum)
}

/// State that makes a run of reads cheaper: similar files are stored as chains of differences.
#[derive(Default)]
pub(crate) struct Decoder {
    inflate: Inflate,
    recent: Recent,
}

#[derive(Default)]
struct Recent {
    /// By pack and offset.
    objects: HashMap<(u32, u64), Decoded>,
    bytes: usize,
}

struct Decoded {
    kind: Kind,
    compressed_size: usize,
    data: Box<[u8]>,
}

impl pack::cache::DecodeEntry for Recent {
    fn put(&mut self, pack: u32, offset: u64, data: &[u8], kind: Kind, compressed_size: usize) {
        if data.len() > RECENT_BYTES / 4 {
            return;
        }
        if self.bytes + data.len() > RECENT_BYTES {
            *self = Self::default();
        }
        self.bytes += data.len();
        self.objects.insert((pack, offset), Decoded { kind, compressed_size, data: data.into() });
    }

    fn get(&mut self, pack: u32, offset: u64, out: &mut Vec<u8>) -> Option<(Kind, usize)> {
        let Decoded { kind, compressed_size, data } = self.objects.get(&(pack, offset))?;
        out.clear();
        out.extend_from_slice(data);
        Some((*kind, *compressed_size))
    }
}
