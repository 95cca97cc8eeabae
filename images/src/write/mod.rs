//! Turns updates into changed files, and proves by rendering that they change nothing unrelated.

mod chart;
mod derived;
mod kustomization;
mod places;
mod verify;

use std::collections::BTreeMap;

use croft_manifests::edit::File;
use croft_manifests::{Diagnostic, FluxImageUpdate, Loader, Object, Options, Overlay, Tree, update_flux_images};
use places::{Places, Way};

use crate::reference::Image;
use crate::settings::Render;
use crate::targets::{Scan, Target};

/// New contents by path.
pub(crate) type Files = BTreeMap<String, Vec<u8>>;

/// One container's move to another tag.
pub(crate) struct Update<'a> {
    /// Its place among the round's rows.
    pub row: usize,
    pub target: &'a Target,
    pub scan: &'a Scan,
    pub to: Image,
}

impl Update<'_> {
    pub fn tag(&self) -> &str {
        self.to.tag.as_deref().unwrap_or_default()
    }

    /// What the slot's field must hold afterwards.
    fn new_value(&self) -> String {
        let (value, (old, new)) = (&self.scan.slot.value, self.change());
        format!("{}{new}", value.strip_suffix(&old).unwrap_or(value))
    }

    fn change(&self) -> (String, String) {
        self.scan.slot.change(&self.scan.image, &self.to)
    }
}

/// The files that carry the accepted updates, and why each other one was refused.
#[derive(Default)]
pub(crate) struct Written<'a> {
    pub files: Files,
    pub accepted: Vec<&'a Update<'a>>,
    pub refused: Vec<(&'a Update<'a>, String)>,
}

/// A tree and what it renders to.
pub(crate) struct Writer<'a> {
    pub tree: &'a dyn Tree,
    pub options: &'a Options,
    pub objects: &'a [Object],
    pub loader: &'a mut Loader,
    pub render: Render<'a>,
}

/// Why a way was not taken, as a cause with its remedy.
enum Refusal {
    /// It gives the container its tag, but does more.
    SideEffect(String),
    Failed(String),
}

impl From<String> for Refusal {
    fn from(cause: String) -> Self {
        Self::Failed(cause)
    }
}

/// The way that got furthest says the most.
fn best_cause(refusals: Vec<Refusal>) -> String {
    let best = refusals.into_iter().min_by_key(|refusal| matches!(refusal, Refusal::Failed(_)));
    best.map(|(Refusal::SideEffect(cause) | Refusal::Failed(cause))| cause).unwrap_or_default()
}

type Pick<'a, 'w> = (&'a Update<'a>, &'w Way);

impl Writer<'_> {
    /// Usually all updates pass together, at the cost of one render. One that cannot be written stops no other.
    pub fn write<'a>(&mut self, updates: &'a [Update<'a>]) -> Written<'a> {
        let mut places = Places::new(self.tree, self.options);
        let mut written = Written::default();
        let mut pending = Vec::new();
        for update in updates {
            match places.ways(update) {
                Ok(ways) => pending.push((update, ways)),
                Err(cause) => written.refused.push((update, cause)),
            }
        }
        // Containers that share an anchor or an `images:` entry can only move together.
        pending.sort_by_key(|(update, _)| (&update.scan.image, &update.to));
        let mut picks: Vec<Pick> = Vec::new();
        let mut groups = vec![pending.as_slice()];
        while let Some(group) = groups.pop().filter(|group| !group.is_empty()) {
            let alike: Vec<_> =
                group.chunk_by(|(a, _), (b, _)| (&a.scan.image, &a.to) == (&b.scan.image, &b.to)).collect();
            // One value of a chart may serve them all, and need not be the first that is tried.
            let may_share = alike.len() == 1 && group.iter().all(|(update, _)| update.target.object.from_chart());
            let choices = match group.len() == 1 || may_share {
                true => group.iter().map(|(_, ways)| ways.len()).min().unwrap_or_default(),
                false => 1,
            };
            let mut causes = Vec::new();
            let found = (0..choices).find_map(|choice| {
                let added = group.iter().filter_map(|(update, ways)| Some((*update, ways.get(choice)?)));
                let all: Vec<Pick> = picks.iter().copied().chain(added).collect();
                let files = self.attempt(&places, &all).map_err(|cause| causes.push(cause));
                Some((files.ok()?, all))
            });
            match (found, group) {
                (Some(found), _) => (written.files, picks) = found,
                (None, [(update, _)]) => written.refused.push((update, best_cause(causes))),
                (None, _) => groups.extend(if alike.len() > 1 { alike } else { group.chunks(1).collect() }),
            }
        }
        self.drop_needless_edits(&places, &mut picks, &mut written.files);
        written.accepted = picks.into_iter().map(|(update, _)| update).collect();
        written.accepted.sort_by_key(|update| update.row);
        written
    }

    /// An edit in the wrong place passes unseen if another container's edit gives its own container the tag too.
    fn drop_needless_edits(&mut self, places: &Places, picks: &mut Vec<Pick>, files: &mut Files) {
        for index in 0..picks.len() {
            let (update, way) = picks[index];
            let object = &update.target.object;
            let may_serve_it = |(other, other_way): &&Pick| {
                *other_way != way && other.tag() == update.tag() && other.target.object.origin() == object.origin()
            };
            let is_tried = picks[..index].iter().any(|(_, earlier)| *earlier == way);
            let Some(&(_, other)) = picks.iter().find(may_serve_it).filter(|_| object.from_chart() && !is_tried) else {
                continue;
            };
            let without: Vec<_> =
                picks.iter().map(|&(update, it)| (update, if it == way { other } else { it })).collect();
            if let Ok(fewer) = self.attempt(places, &without) {
                (*picks, *files) = (without, fewer);
            }
        }
    }

    fn attempt(&mut self, places: &Places, picks: &[Pick]) -> Result<Files, Refusal> {
        let mut files = places.apply(picks.iter().map(|(_, way)| *way))?;
        let by_updater = picks.iter().filter(|(_, way)| matches!(way, Way::FluxUpdater));
        let by_updater: Vec<_> = by_updater.map(|(update, _)| for_updater(update)).collect();
        if !by_updater.is_empty() {
            let edited = Overlay::new(self.tree, files.clone());
            let changed = update_flux_images(&edited, self.options, &by_updater);
            let mut changed = changed.map_err(|error| error.to_string())?;
            // A patch file comes back rewritten, without its comments.
            for (path, bytes) in changed.iter_mut().filter(|(path, _)| places.patch_files.contains(*path)) {
                if let Some(grafted) = File::open(&edited, "", path).ok().and_then(|file| file.graft(bytes)) {
                    *bytes = grafted;
                }
            }
            files.extend(changed);
        }
        let after = (self.render)(self.loader, &Overlay::new(self.tree, files.clone()), self.options);
        let after = after.map_err(|errors| format!("the edited files do not render: {}", first(&errors)))?;
        let updates: Vec<_> = picks.iter().map(|(update, _)| *update).collect();
        verify::only_images_changed(self.objects, &after, &updates)?;
        Ok(files)
    }
}

fn for_updater(update: &Update) -> FluxImageUpdate {
    FluxImageUpdate {
        workload: update.target.object.clone(),
        namespace: update.target.namespace.clone(),
        container: update.target.container.clone(),
        image: update.to.name.clone(),
        tag: update.to.version(),
        fields: vec![(update.scan.slot.field.clone(), update.new_value())],
    }
}

pub(crate) fn first(errors: &[Diagnostic]) -> String {
    errors.first().map(ToString::to_string).unwrap_or_default()
}

/// Whether two renders' objects are the same one.
pub(crate) fn same_object(a: &Object, b: &Object) -> bool {
    (a.name(), a.kind(), a.group(), a.namespace()) == (b.name(), b.kind(), b.group(), b.namespace())
}
