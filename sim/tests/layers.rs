//! The folders of `core/src` and `src` are layers, and imports go one way.

use std::path::Path;

use walkdir::WalkDir;

/// From the bottom up.
const LAYERS: [&str; 13] = [
    "base",
    "text",
    "provider",
    "scenario",
    "judge",
    "play",
    "serve",
    "recording",
    "recall",
    "report",
    "agent",
    "search",
    "cli",
];

#[test]
fn each_layer_imports_only_those_under_it() {
    for source in ["core/src", "src"] {
        check_imports(&Path::new(env!("CARGO_MANIFEST_DIR")).join(source));
    }
}

fn check_imports(source: &Path) {
    let mut imports = 0;
    for entry in WalkDir::new(source).min_depth(2) {
        let path = entry.unwrap().into_path();
        if path.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let inside = path.strip_prefix(source).unwrap();
        let layer = LAYERS.iter().position(|layer| inside.starts_with(layer));
        let layer = layer.unwrap_or_else(|| panic!("{} is in no layer", inside.display()));
        let code = std::fs::read_to_string(&path).unwrap();
        // These would hide an import from the search below.
        let way_up =
            "super::".repeat(inside.iter().count() - usize::from(inside.ends_with("mod.rs")));
        assert!(
            !code.contains("crate::{") && !code.contains(&format!("\nuse {way_up}")),
            "{}",
            inside.display()
        );
        for rest in code.split("crate::").skip(1) {
            let name = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
            assert!(LAYERS[..=layer].contains(&name), "{} imports {name}", inside.display());
            imports += 1;
        }
    }
    assert!(imports > 0);
}
