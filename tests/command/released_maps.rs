//! Maps that earlier releases stored open whole. fixtures/README.md says how they were made.

use std::fs;
use std::path::PathBuf;

use ambfunc::io;
use ambfunc::pipeline::MapInfo;
use serde_json::{Value, json};

use crate::oracle::assert_matches;
use crate::shell::{Run, Shell};
use crate::support::fixture;

/// The description of each map of a format `version`, as its release wrote it beside the .npy.
fn descriptions(version: u64) -> Vec<(PathBuf, Value)> {
    let folder = std::path::absolute(fixture(&format!("stored/v{version}"))).unwrap();
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let described = paths.filter(|path| path.extension().is_some_and(|ending| ending == "json"));
    let read = |path: PathBuf| {
        let description = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        (path.with_extension(""), description)
    };
    described.map(read).collect()
}

#[test]
fn every_map_has_the_axes_and_the_unit_that_its_release_stated() {
    let shell = Shell::new();
    for (version, count) in [(1, 6), (2, 5)] {
        let descriptions = descriptions(version);
        assert_eq!(descriptions.len(), count);
        for (npy, stated) in descriptions {
            assert_eq!(stated["format_version"], version);
            for path in ["npy", "mat", "npz"].map(|ending| npy.with_extension(ending)) {
                let map = io::read(&path).unwrap();
                assert_matches(&map, &io::read(&npy).unwrap().to_complex(), &path);
                let info = MapInfo::load(&path, &map).unwrap().unwrap();
                assert_eq!(
                    json!([info.values, info.start]),
                    json!([stated["values"], stated["start"]])
                );

                let vectors = info.vectors();
                let all_stated = stated["axes"].as_object().unwrap().values();
                assert_eq!(vectors.len(), all_stated.filter(|each| each.is_array()).count());
                for (name, vector) in vectors {
                    let want: Vec<f64> =
                        serde_json::from_value(stated["axes"][name].clone()).unwrap();
                    assert_matches(&vector, &ambfunc::ndarray::Array1::from(want), (&path, name));
                }

                let mut detect = shell.command();
                let found = detect.arg("detect").arg(&path).args(["--json", "--mask", "mask.npy"]);
                let found = Run::of(found).succeeds();
                assert_eq!(
                    (&found.json()["values"], found.stderr.as_str()),
                    (&stated["values"], "")
                );
            }
        }
    }
}
