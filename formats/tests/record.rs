use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use scoptile_formats::record::{Location, ModuleRecord, NestRecord, Outcome, read_folder};

fn nest(symbol: &str, reason: &str) -> NestRecord {
    NestRecord {
        function: symbol.into(),
        symbol: symbol.into(),
        location: None,
        outcome: Outcome::Left { reason: reason.into() },
        together_with: Vec::new(),
        checks: Vec::new(),
        generated: None,
        picture: None,
        shape: None,
        candidates: Vec::new(),
    }
}

fn compile_at(second: u64, source: &Path, nests: Vec<NestRecord>) {
    let record = ModuleRecord::new(source.to_str().unwrap(), nests);
    let written = record.write(source.parent().unwrap()).unwrap();
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(second);
    File::open(written).unwrap().set_modified(time).unwrap();
}

#[test]
fn parallel_compiles_of_files_with_one_name_all_survive() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    std::thread::scope(|scope| {
        for index in 0..16 {
            let module = format!("part{}/main.c", index / 2);
            let record = ModuleRecord::new(&module, vec![nest("f", "small"); 500]);
            scope.spawn(move || record.write(folder).unwrap());
        }
    });
    let records = read_folder(folder).unwrap();
    assert_eq!((records.modules.len(), records.damaged.len()), (8, 0));
    assert!(records.modules.iter().all(|m| m.nests.len() == 500));
}

#[test]
fn a_file_compiled_twice_shows_once_and_an_edit_retires_its_records() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("a.c");
    let read = || read_folder(folder.path()).unwrap().modules.remove(0);
    fs::write(&source, "one").unwrap();
    compile_at(1, &source, vec![nest("f", "old"), nest("g", "old")]);
    compile_at(2, &source, vec![nest("f", "new")]);
    assert_eq!(read().nests, [nest("f", "new"), nest("g", "old")]);

    fs::write(&source, "two").unwrap();
    assert!(read().is_stale());
    compile_at(3, &source, vec![nest("h", "edited")]);
    assert_eq!(read().nests, [nest("h", "edited")]);
    assert!(!read().is_stale());
}

#[test]
fn a_file_compiled_with_and_without_debug_information_shows_once() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("a.c");
    let read = || read_folder(folder.path()).unwrap().modules.remove(0).nests;
    let bare = vec![nest("f", "bare")];
    let location = Some(Location { file: "a.c".into(), line: 2, column: 3 });
    let placed = vec![NestRecord { location, ..nest("f", "placed") }];
    compile_at(1, &source, bare.clone());
    compile_at(2, &source, placed.clone());
    assert_eq!(read(), placed);
    compile_at(3, &source, bare.clone());
    assert_eq!(read(), bare);
}

#[test]
fn damaged_records_are_named_and_skipped() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    ModuleRecord::new("a.c", Vec::new()).write(folder).unwrap();
    fs::write(folder.join("cut.scoptile.json"), r#"{"version":1,"#).unwrap();
    fs::write(folder.join("new.scoptile.json"), r#"{"version":99}"#).unwrap();
    let records = read_folder(folder).unwrap();
    assert_eq!(records.modules.len(), 1);
    assert!(records.damaged[0].0.ends_with("cut.scoptile.json"));
    assert!(records.damaged[1].1.contains("version 99"));
}

#[test]
fn a_folder_that_cannot_be_written_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let folder = file.path().join("records");
    let error = ModuleRecord::new("a.c", Vec::new()).write(&folder);
    let expected = format!("cannot write to the report folder '{}'", folder.display());
    assert!(error.unwrap_err().to_string().starts_with(&expected));
}
