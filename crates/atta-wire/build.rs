use std::error::Error;

const PROTO_ROOT: &str = "../../proto";
const FILES: [&str; 7] = ["evaluation", "input", "work", "colony", "warden", "pool", "production"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={PROTO_ROOT}");
    let files = FILES.map(|name| format!("atta/v1/{name}.proto"));
    prost_build::compile_fds(protox::compile(files, [PROTO_ROOT])?)?;
    Ok(())
}
