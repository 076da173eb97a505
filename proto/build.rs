//! Compiles `wikiparq.proto` with protox, so that building needs no `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=wikiparq.proto");
    let named = r#"#[derive(strum::IntoStaticStr, strum::Display, strum::EnumString, serde::Serialize, serde::Deserialize)]
        #[strum(serialize_all = "snake_case")] #[serde(rename_all = "snake_case")]"#;
    prost_build::Config::new()
        .btree_map(["."])
        .enum_attribute(".wikiparq.Set", named)
        .enum_attribute(".wikiparq.Compression", named)
        .message_attribute(".wikiparq.Filters", "#[derive(serde::Serialize, serde::Deserialize)] #[serde(default)]")
        .compile_fds(protox::compile(["wikiparq.proto"], ["."])?)?;
    Ok(())
}
