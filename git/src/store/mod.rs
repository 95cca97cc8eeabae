//! The cache on disk: immutable packs, and a ledger that says which commits they hold in full.
//!
//! There are no refs and no lock files, so a killed process leaves nothing that blocks the next. Only a child
//! writes, through a [`Folder`]; anyone reads, through a [`Store`].

mod compact;
mod folder;
mod ledger;
mod pack;
mod room;
mod writer;

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use gix::{ObjectId, objs::Kind};

use self::pack::Pack;
pub(crate) use self::{folder::Folder, ledger::Ledger, pack::Decoder, room::make_room, writer::PackWriter};
use crate::{GitError, HASH};

/// Far above any real commit or folder listing. A file's size is for the caller to check.
const LARGEST_METADATA: u64 = 64 << 20;

/// The packs of one moment. They stay readable after their files are deleted.
pub(crate) struct Store {
    ledger: Ledger,
    packs: Vec<Arc<Pack>>,
    lacks_object: AtomicBool,
}

impl Store {
    /// Opens the folder as it is now, sharing the packs that `previous` has open.
    pub fn open(folder: &Path, previous: Option<&Arc<Self>>) -> Result<Arc<Self>, GitError> {
        let ledger = Ledger::read(folder).ok_or_else(|| GitError::damaged("its files are missing or were changed"))?;
        Self::of(folder, ledger, previous)
    }

    fn of(folder: &Path, ledger: Ledger, previous: Option<&Arc<Self>>) -> Result<Arc<Self>, GitError> {
        if let Some(previous) = previous.filter(|previous| previous.ledger == ledger) {
            return Ok(Arc::clone(previous));
        }
        let open = previous.map_or(&[][..], |previous| &previous.packs);
        let packs = ledger.packs.iter().map(|record| match open.iter().find(|pack| pack.record == *record) {
            Some(pack) => Ok(Arc::clone(pack)),
            None => Pack::open(folder, record).map(Arc::new),
        });
        let packs = packs.collect::<Result<_, _>>()?;
        Ok(Arc::new(Self { ledger, packs, lacks_object: AtomicBool::new(false) }))
    }

    /// Whether the commit is here with all of its files.
    pub fn has_commit(&self, id: ObjectId) -> bool {
        self.ledger.has_commit(id)
    }

    /// Whether any read has failed.
    pub fn is_damaged(&self) -> bool {
        self.lacks_object.load(Ordering::Relaxed) || self.packs.iter().any(|pack| pack.is_damaged())
    }

    /// An object's kind, or `None` if it is not here.
    pub fn kind(&self, id: ObjectId) -> Result<Option<Kind>, GitError> {
        self.position(id).map(|(pack, offset)| Ok(self.packs[pack].header(offset)?.0)).transpose()
    }

    pub fn size(&self, id: ObjectId) -> Result<u64, GitError> {
        let (pack, offset) = self.locate(id)?;
        Ok(self.packs[pack].header(offset)?.1)
    }

    pub fn read(&self, id: ObjectId, kind: Kind) -> Result<Vec<u8>, GitError> {
        self.read_with(&mut Decoder::default(), id, kind)
    }

    pub fn read_with(&self, decoder: &mut Decoder, id: ObjectId, kind: Kind) -> Result<Vec<u8>, GitError> {
        if kind != Kind::Blob && self.size(id)? > LARGEST_METADATA {
            return Err(GitError::Invalid(format!("the {kind} {id} is larger than {} MiB", LARGEST_METADATA >> 20)));
        }
        let (pack, offset) = self.locate(id)?;
        match self.packs[pack].read(decoder, id, offset)? {
            (found, data) if found == kind => Ok(data),
            (found, _) => Err(GitError::Invalid(format!("{id} is a {found}, not a {kind}"))),
        }
    }

    /// The pack that has the object, and the offset in it.
    fn position(&self, id: ObjectId) -> Option<(usize, u64)> {
        self.packs.iter().enumerate().find_map(|(number, pack)| Some((number, pack.offset_of(&id)?)))
    }

    fn locate(&self, id: ObjectId) -> Result<(usize, u64), GitError> {
        self.position(id).ok_or_else(|| {
            self.lacks_object.store(true, Ordering::Relaxed);
            GitError::damaged(format_args!("object {id} is missing"))
        })
    }
}

/// Lets gix complete a thin pack, and edit a tree.
impl gix::objs::Find for Store {
    fn try_find<'a>(&self, id: &gix::oid, buffer: &'a mut Vec<u8>) -> gix::Result<Option<gix::objs::Data<'a>>> {
        let Some((pack, offset)) = self.position(id.to_owned()) else { return Ok(None) };
        let (kind, data) =
            self.packs[pack].read(&mut Decoder::default(), id.to_owned(), offset).map_err(gix::Error::from_error)?;
        *buffer = data;
        Ok(Some(gix::objs::Data::new(buffer, kind, HASH)))
    }
}
