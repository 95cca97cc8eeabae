//! Where an image's tag may be written, the likeliest place first. Only a render can tell for sure.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use croft_manifests::edit::{Edit, File, Node};
use croft_manifests::{Options, Origin, Tree};

use super::{Files, Update, chart, kustomization};

/// Each further place costs a render.
pub(super) const MAX_WAYS: usize = 8;

/// One way to write an update.
#[derive(PartialEq)]
pub(super) enum Way {
    Edits {
        path: String,
        edits: Vec<Edit>,
    },
    /// By the updaters or the patch file of a `.flux.yaml`.
    FluxUpdater,
}

impl Way {
    pub fn edits(file: &File, edits: impl IntoIterator<Item = Edit>) -> Self {
        Self::Edits { path: file.path().to_owned(), edits: edits.into_iter().collect() }
    }
}

/// The files of one tree, each parsed once.
pub(super) struct Places<'a> {
    pub tree: &'a dyn Tree,
    pub options: &'a Options,
    /// The `patchFile` of each `.flux.yaml` that was met.
    pub patch_files: BTreeSet<String>,
    files: BTreeMap<String, Rc<File>>,
}

impl<'a> Places<'a> {
    pub fn new(tree: &'a dyn Tree, options: &'a Options) -> Self {
        Self { tree, options, patch_files: BTreeSet::new(), files: BTreeMap::new() }
    }

    pub fn open(&mut self, base: &str, path: &str) -> Result<Rc<File>, String> {
        if let Some(file) = self.files.get(path).filter(|_| base.is_empty()) {
            return Ok(Rc::clone(file));
        }
        let file = File::open(self.tree, base, path).map_err(|error| error.to_string())?;
        Ok(Rc::clone(self.files.entry(file.path().to_owned()).or_insert(Rc::new(file))))
    }

    /// At least one way, or the reason for none.
    pub fn ways(&mut self, update: &Update) -> Result<Vec<Way>, String> {
        let object = &update.target.object;
        let (ways, remedy) = match object.origin() {
            Origin::File => (in_object(&*self.open("", &object.source().path)?, update), "write it without escapes"),
            Origin::Kustomization { folder } => {
                (kustomization::ways(self, folder, update)?, "set it in the kustomization's `images:`")
            }
            Origin::Chart { folder } => (chart::ways(self, folder, update), "set it in a values file in git"),
            Origin::FluxConfig { file, working_folder } => return self.flux_ways(file, working_folder, update),
        };
        if ways.is_empty() { Err(format!("the current tag is not written in any file; {remedy}")) } else { Ok(ways) }
    }

    /// A patch file that already sets the image needs no more than its tag changed.
    fn flux_ways(&mut self, config: &str, folder: &str, update: &Update) -> Result<Vec<Way>, String> {
        let config = self.open("", config)?;
        let patch = config.maps().find_map(|map| map.pointer("/patchUpdated/patchFile")?.text());
        let patch = patch.and_then(|path| self.open(folder, path).ok());
        self.patch_files.extend(patch.iter().map(|patch| patch.path().to_owned()));
        let own = |mention: &Mention| mention.score.0 == update.target.object.name().len();
        let mentions = patch.iter().flat_map(|patch| mentions(patch, update)).filter(own).collect();
        Ok(likeliest(mentions).into_iter().take(1).chain([Way::FluxUpdater]).collect())
    }

    pub fn apply<'w>(&self, ways: impl Iterator<Item = &'w Way>) -> Result<Files, String> {
        let mut by_path: BTreeMap<&str, Vec<&Edit>> = BTreeMap::new();
        for way in ways {
            if let Way::Edits { path, edits } = way {
                by_path.entry(path).or_default().extend(edits);
            }
        }
        let apply = |(path, edits): (&str, Vec<&Edit>)| {
            let bytes = self.files.get(path).and_then(|file| file.apply(edits));
            let clash = || format!("{path} holds it once for containers that want different tags; give each its own");
            Ok((path.to_owned(), bytes.ok_or_else(clash)?))
        };
        by_path.into_iter().map(apply).collect()
    }
}

/// The field itself, in a file that holds the object as it is.
fn in_object(file: &File, update: &Update) -> Vec<Way> {
    let (object, (old, new)) = (&update.target.object, update.change());
    let is_it = |map: &Node| {
        text(*map, "/metadata/name") == Some(object.name())
            && text(*map, "/kind").is_none_or(|kind| kind == object.kind())
            && object.namespace().is_none_or(|namespace| text(*map, "/metadata/namespace") == Some(namespace))
    };
    let fields = file.maps().filter(is_it).filter_map(|map| map.pointer(&update.scan.slot.field));
    fields.filter_map(|field| field.replace(&old, &new)).map(|edit| Way::edits(file, [edit])).take(MAX_WAYS).collect()
}

/// A place where the current image or tag is written.
pub(super) struct Mention {
    /// How much of the object's name its document has, whether it is in the container, whether it names the image.
    score: (usize, bool, bool),
    way: Way,
}

impl Mention {
    /// Whether anything but the tag's text speaks for it.
    pub fn is_close(&self) -> bool {
        self.score != (0, false, false)
    }
}

pub(super) fn mentions(file: &File, update: &Update) -> Vec<Mention> {
    let (target, from, (old, new)) = (update.target, &update.scan.image, update.change());
    let (whole, suffix) = (from.to_string(), from.suffix());
    let mut mentions = Vec::new();
    for map in file.maps() {
        for (key, node) in map.fields() {
            let Some(value) = node.text() else { continue };
            let as_image = value == update.scan.slot.value || (!suffix.is_empty() && value.ends_with(&suffix));
            let as_tag = value == old && key.to_ascii_lowercase().ends_with("tag");
            let edit = match as_image || as_tag {
                true => node.replace(&old, &new),
                // A patch that is written inside a kustomization is one long text.
                false if value.contains('\n') => node.replace(&whole, &update.to.to_string()),
                false => None,
            };
            let Some(edit) = edit else { continue };
            let document = map.document();
            let name =
                text(document, "/metadata/name").filter(|_| text(document, "/kind") == Some(target.object.kind()));
            let score = (
                name.filter(|name| target.object.name().contains(name)).map_or(0, str::len),
                text(map, "/name") == Some(&target.container),
                value.contains(&from.name) || names_image(map, update),
            );
            mentions.push(Mention { score, way: Way::edits(file, [edit]) });
        }
    }
    mentions
}

/// Whether a field of the map has the end of the image's name.
pub(super) fn names_image(map: Node, update: &Update) -> bool {
    map.fields().any(|(_, field)| field.text().is_some_and(|it| it.len() > 1 && update.scan.image.name.ends_with(it)))
}

pub(super) fn likeliest(mut mentions: Vec<Mention>) -> Vec<Way> {
    mentions.sort_by_key(|mention| Reverse(mention.score));
    mentions.into_iter().map(|mention| mention.way).collect()
}

pub(super) fn text<'f>(node: Node<'f>, pointer: &str) -> Option<&'f str> {
    node.pointer(pointer)?.text()
}
