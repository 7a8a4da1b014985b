//! The providers whose usual variables the gateway knows.

pub(crate) struct Known {
    /// These are OpenCode's names for the provider.
    pub ids: &'static [&'static str],
    pub keys: &'static [&'static str],
    /// These variables give the provider another address.
    pub addresses: &'static [&'static str],
    /// This is empty if the provider has no usual address.
    pub url: &'static str,
    /// OpenCode expects this at the end of an address, and the provider's own library does not.
    pub version: &'static str,
}

const fn known(ids: &'static [&'static str], keys: &'static [&'static str], url: &'static str) -> Known {
    Known { ids, keys, addresses: &[], url, version: "" }
}

pub(crate) const OPENAI: Known = Known {
    addresses: &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
    ..known(&["openai"], &["OPENAI_API_KEY", "CODEX_API_KEY"], "https://api.openai.com/v1")
};

pub(crate) const ALL: &[Known] = &[
    OPENAI,
    Known {
        addresses: &["ANTHROPIC_BASE_URL"],
        version: "/v1",
        ..known(&["anthropic"], &["ANTHROPIC_API_KEY"], "https://api.anthropic.com")
    },
    Known {
        addresses: &["GOOGLE_GEMINI_BASE_URL"],
        version: "/v1beta",
        ..known(
            &["google"],
            &["GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "GOOGLE_API_KEY"],
            "https://generativelanguage.googleapis.com",
        )
    },
    Known { addresses: &["AZURE_OPENAI_ENDPOINT"], ..known(&[], &["AZURE_OPENAI_API_KEY"], "") },
    known(&["openrouter"], &["OPENROUTER_API_KEY"], "https://openrouter.ai"),
    known(&["opencode", "opencode-go"], &["OPENCODE_API_KEY"], "https://opencode.ai"),
    known(&["cerebras"], &["CEREBRAS_API_KEY"], "https://api.cerebras.ai"),
    known(&["deepinfra"], &["DEEPINFRA_API_KEY"], "https://api.deepinfra.com"),
    known(&["deepseek"], &["DEEPSEEK_API_KEY"], "https://api.deepseek.com"),
    known(&["fireworks-ai"], &["FIREWORKS_API_KEY"], "https://api.fireworks.ai"),
    known(&["groq"], &["GROQ_API_KEY"], "https://api.groq.com"),
    known(&["mistral"], &["MISTRAL_API_KEY"], "https://api.mistral.ai"),
    known(&["moonshotai"], &["MOONSHOT_API_KEY"], "https://api.moonshot.ai"),
    known(&["togetherai"], &["TOGETHER_API_KEY"], "https://api.together.xyz"),
    known(&["xai"], &["XAI_API_KEY"], "https://api.x.ai"),
    known(&["zai", "zai-coding-plan"], &["ZHIPU_API_KEY"], "https://api.z.ai"),
];

/// Returns the variables in which the programs that read `key` look for an address.
pub(crate) fn addresses_for(key: &str) -> &'static [&'static str] {
    ALL.iter().find(|known| known.keys.contains(&key)).map_or(&[], |known| known.addresses)
}
