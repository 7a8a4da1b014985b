//! Tells from a file's path in the repository what kind of code it has.

use super::path::SOURCE_EXTENSIONS;

const TEST_FOLDERS: [&str; 8] = ["test", "tests", "__tests__", "__mocks__", "spec", "testdata", "e2e", "androidTest"];
const TEST_ENDINGS: [&str; 7] = ["_test", "_tests", ".test", "_spec", ".spec", "Test", "Tests"];
const VENDORED_FOLDERS: [&str; 9] =
    ["vendor", "_vendor", "vendored", "node_modules", "third_party", "third-party", "thirdparty", ".venv", "Pods"];
const GENERATED_FOLDERS: [&str; 4] = ["dist", "target", "generated", "__generated__"];
const GENERATED_ENDINGS: [&str; 9] =
    [".min", ".pb", "_pb2", "_pb2_grpc", ".generated", "_generated", ".gen", ".g", ".Designer"];

fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.rsplit('/').skip(1)
}

fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or_default();
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

pub fn is_test(path: &str) -> bool {
    let stem = stem(path);
    stem.starts_with("test_")
        || matches!(stem, "conftest" | "tests")
        || TEST_ENDINGS.iter().any(|ending| stem.ends_with(ending))
        || folders(path).any(|folder| TEST_FOLDERS.contains(&folder) || folder.ends_with(".Tests"))
}

pub(crate) fn is_vendored(path: &str) -> bool {
    folders(path).any(|folder| VENDORED_FOLDERS.contains(&folder))
}

pub(crate) fn is_generated(path: &str) -> bool {
    let stem = stem(path);
    GENERATED_ENDINGS.iter().any(|ending| stem.ends_with(ending))
        || folders(path).any(|folder| GENERATED_FOLDERS.contains(&folder))
}

/// Returns true for code that the team writes, tests included.
pub fn is_source(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| SOURCE_EXTENSIONS.contains(&extension))
        && !(is_generated(path) || is_vendored(path) || folders(path).any(|folder| folder == ".atta"))
}
