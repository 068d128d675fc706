//! The other files that a text may call into: the rest of its request, and its repository. They are read on demand.
//!
//! Languages differ in how they import, but all name a file after its module or its class. So a call such as
//! `services.users.find` or `UserService.find` is looked for in the files that a part of its dotted name spells.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::cmp::Reverse;
use std::rc::Rc;

use foldhash::HashMap;

use super::trace::{Module, Summary};
use crate::scan::Language;
use crate::scan::literals::Source;
use crate::scan::work::{Exhausted, Work};

/// A call is looked for in no more files than this.
const MOST_TARGETS: usize = 24;
/// A larger file is generated, and not a part of the program that requests pass through.
const LARGEST_IMPORT: usize = 512 << 10;
/// A file with such a name stands for its folder.
const FOLDER_FILES: [&str; 3] = ["index", "init", "mod"];

pub trait Files {
    /// With slashes.
    fn paths(&self) -> Vec<String>;

    fn read(&self, path: &str) -> Option<Cow<'_, str>>;
}

pub struct Neighbours<'a> {
    files: &'a dyn Files,
    has_others: bool,
    listing: OnceCell<Listing>,
    texts: RefCell<HashMap<Rc<str>, Option<Rc<str>>>>,
    /// `None` while a file is being summarised, which ends a circle of imports.
    modules: RefCell<HashMap<Rc<str>, Option<Rc<Module>>>>,
}

#[derive(Default)]
struct Listing {
    /// By the names that a program may call them.
    by_name: HashMap<String, Vec<Listed>>,
    by_folder: HashMap<String, Vec<Listed>>,
}

#[derive(Clone)]
struct Listed {
    path: Rc<str>,
    language: Language,
}

/// A file that may hold the function of a call.
pub struct Target {
    pub path: Rc<str>,
    function: String,
    /// The parts of the call's name before the function's, in their plain form.
    owners: Rc<[String]>,
}

impl<'a> Neighbours<'a> {
    pub fn new(files: &'a dyn Files, has_others: bool) -> Self {
        Self { files, has_others, listing: OnceCell::new(), texts: RefCell::default(), modules: RefCell::default() }
    }

    pub(super) fn has_others(&self) -> bool {
        self.has_others
    }

    /// The likeliest first. `callee` is a dotted name.
    pub(super) fn targets(&self, from: &str, importer: &Source<'_>, callee: &str, work: &Work<'_>) -> Result<Vec<Target>, Exhausted> {
        if !self.has_others {
            return Ok(Vec::new());
        }
        let listing = self.listing.get_or_init(|| Listing::of(self.files.paths()));
        let mut parts: Vec<&str> = callee.split(['.', '/', '\\']).filter(|part| !part.is_empty()).collect();
        parts.pop_if(|last| *last == "new");
        let Some((&function, owners)) = parts.split_last() else { return Ok(Vec::new()) };
        let owners: Rc<[String]> = owners.iter().map(|part| plain(part)).collect();

        let is_relative = callee.starts_with('.');
        let is_class = function.starts_with(char::is_uppercase) && importer.language != Language::Go;
        let mut names: Vec<String> = Vec::from_iter((is_class || is_relative).then(|| plain(function)));
        for (place, owner) in owners.iter().enumerate().rev() {
            // `users.service` is two parts of a name, and one file.
            names.extend(place.checked_sub(1).map(|before| format!("{}{owner}", owners[before])));
            names.push(owner.clone());
        }

        let mut listed: Vec<&Listed> = Vec::new();
        for name in &names {
            let mut namesakes = Vec::from_iter(listing.by_name.get(name).into_iter().flatten());
            work.spend(200 * (namesakes.len() + 1))?;
            namesakes.retain(|file| file.language == importer.language);
            namesakes.sort_by_cached_key(|file| Reverse(closeness(&file.path, from, &owners)));
            listed.extend(namesakes);
        }
        if owners.is_empty() || importer.language == Language::Go {
            listed.extend(listing.sharing_names_with(from, importer, work)?);
        }

        let others = listed.into_iter().filter(|file| *file.path != *from).take(MOST_TARGETS);
        let target = |file: &Listed| Target { path: file.path.clone(), function: function.to_owned(), owners: owners.clone() };
        Ok(others.map(target).collect())
    }

    /// `summarise` is called once for a file, and only if the function's name stands in it.
    pub(super) fn module(
        &self,
        target: &Target,
        summarise: impl FnOnce(&str) -> Result<Option<Module>, Exhausted>,
    ) -> Result<Option<Rc<Module>>, Exhausted> {
        if let Some(known) = self.modules.borrow().get(&target.path) {
            return Ok(known.clone());
        }
        let read = || self.files.read(&target.path).filter(|text| text.len() <= LARGEST_IMPORT).map(Rc::from);
        let text = self.texts.borrow_mut().entry(target.path.clone()).or_insert_with(read).clone();
        let Some(text) = text.filter(|text| text.contains(&target.function)) else { return Ok(None) };

        self.modules.borrow_mut().insert(target.path.clone(), None);
        let summarised = summarise(&text);
        self.modules.borrow_mut().remove(&target.path);
        let module = summarised?.map(Rc::new);
        self.modules.borrow_mut().extend(module.clone().map(|module| (target.path.clone(), Some(module))));
        Ok(module)
    }
}

impl Target {
    pub(super) fn function_in(&self, module: &Module, arguments: usize) -> Option<Rc<Summary>> {
        let find = |fits: &dyn Fn(Option<&str>) -> bool| module.find(&self.function, arguments, fits);
        let is_named = |class: &str| class == self.function || self.owners.contains(&plain(class));
        find(&|class| class.is_some_and(is_named))
            .or_else(|| find(&|class| class.is_none()))
            .or_else(|| find(&|_| !self.owners.is_empty()))
    }
}

impl Listing {
    fn of(paths: Vec<String>) -> Self {
        let mut listing = Self::default();
        for path in paths {
            let language = Language::detect(None, Some(&path), "");
            if !language.is_programming() || crate::paths::is_test_path(&path) {
                continue;
            }
            let file = Listed { path: path.as_str().into(), language };
            for name in names_of(&path, language) {
                listing.by_name.entry(name).or_default().push(file.clone());
            }
            listing.by_folder.entry(folder_of(&path).to_owned()).or_default().push(file);
        }
        listing
    }

    /// The files whose functions a text calls with no name before them: its package, or those that it includes.
    fn sharing_names_with(&self, from: &str, importer: &Source<'_>, work: &Work<'_>) -> Result<Vec<&Listed>, Exhausted> {
        let mut files = Vec::new();
        match importer.language {
            Language::Go => files.extend(self.by_folder.get(folder_of(from)).into_iter().flatten().take(MOST_TARGETS)),
            Language::Php => {
                let head = &importer.text[..importer.text.floor_char_boundary(4096)];
                work.spend(head.len())?;
                for (end, _) in head.match_indices(".php").take(MOST_TARGETS) {
                    let name = head[..end].rsplit(['/', '\'', '"']).next().unwrap_or_default();
                    files.extend(self.by_name.get(&plain(name)).into_iter().flatten().take(MOST_TARGETS));
                }
                files.sort_by_key(|file| Reverse(closeness(&file.path, from, &[])));
            }
            _ => {}
        }
        files.retain(|file| file.language == importer.language);
        Ok(files)
    }
}

/// A class is also called by the name of the interface that it implements.
fn names_of(path: &str, language: Language) -> Vec<String> {
    let file = path.rsplit('/').next().unwrap_or_default();
    let name = plain(file.rsplit_once('.').map_or(file, |(stem, _)| stem));
    let mut names = Vec::new();
    if language == Language::Go || FOLDER_FILES.contains(&name.as_str()) {
        names.push(plain(folder_of(path).rsplit('/').next().unwrap_or_default()));
    }
    match language {
        Language::Java => names.extend(name.strip_suffix("impl").map(str::to_owned)),
        Language::CSharp => names.push(format!("i{name}")),
        _ => {}
    }
    if !names.contains(&name) {
        names.push(name);
    }
    names
}

/// `user_service`, `user-service` and `UserService` are one name.
fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// How many folders a file shares with the caller, plus how many of its folders the call names.
fn closeness(path: &str, from: &str, owners: &[String]) -> usize {
    let folders = || folder_of(path).split('/');
    let shared = folders().zip(folder_of(from).split('/')).take_while(|(a, b)| a == b).count();
    let named = folders().rev().take(3).filter(|folder| owners.contains(&plain(folder))).count();
    shared + 2 * named
}
