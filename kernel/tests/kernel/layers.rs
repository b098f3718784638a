//! The modules of `src` are layers, and imports go one way.

use std::path::{Path, PathBuf};

use regex::Regex;

/// From the bottom up.
const LAYERS: &str = "version pre_tokens text refs budget message meter policy conversation cut \
                      view event heal state draft export rungs compress restore read outcome \
                      measure turn reply tools session retry_check";

fn files(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

#[test]
fn each_module_imports_only_those_under_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let layers: Vec<&str> = LAYERS.split(' ').collect();
    let height = |module: &str| layers.iter().position(|layer| *layer == module);
    let [paths, words, exports] = [r"crate::(\{[^;]*;|\w+)", r"\w+", r"pub use (\w+)::([^;]*);"]
        .map(|p| Regex::new(p).unwrap());
    let root = std::fs::read_to_string(source.join("lib.rs")).unwrap();
    // A name that the root exports stands for the module that it comes from.
    let layer_of = |name: &str| {
        let mut exports = exports.captures_iter(&root);
        let export = exports.find(|export| words.find_iter(&export[2]).any(|w| w.as_str() == name));
        height(name).or_else(|| height(&export?[1]))
    };
    let mut imports = 0;
    for file in files(&source).into_iter().filter(|file| !file.ends_with("lib.rs")) {
        let inside = file.strip_prefix(&source).unwrap().with_extension("");
        let module = inside.iter().next().unwrap().to_str().unwrap();
        let own = height(module).unwrap_or_else(|| panic!("{module} is in no layer"));
        let text = std::fs::read_to_string(&file).unwrap();
        // Docs may link upwards.
        let code: String = text.lines().filter(|line| !line.trim().starts_with("//")).collect();
        for name in paths.find_iter(&code).flat_map(|path| words.find_iter(path.as_str())) {
            let Some(layer) = layer_of(name.as_str()) else { continue };
            assert!(layer <= own, "{} imports {}", file.display(), name.as_str());
            imports += 1;
        }
    }
    assert!(imports > 0);
}
