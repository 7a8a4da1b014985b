//! The language in which atta writes its own messages about a task.

use atta_wire::Task;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Language {
    #[default]
    English,
    Japanese,
}

impl Language {
    pub const ALL: [Self; 2] = [Self::English, Self::Japanese];

    /// The language's tag, which is also the name of its folder of templates.
    pub fn code(self) -> &'static str {
        match self {
            Self::English => "en",
            Self::Japanese => "ja",
        }
    }

    /// Reads a setting such as `ja`, `ja-JP` or `ja_JP.UTF-8`. A language that has no templates gets English.
    pub fn named(name: &str) -> Self {
        let name = name.to_lowercase();
        match ["ja", "japanese", "日本語"].contains(&name.split(['-', '_', '.']).next().unwrap_or_default()) {
            true => Self::Japanese,
            false => Self::English,
        }
    }

    /// The task's `language` setting decides. Without one, the task's own text does.
    pub fn of(task: &Task) -> Self {
        if !task.language.is_empty() {
            return Self::named(&task.language);
        }
        // Japanese grammar is written in kana, so an English task that quotes a Japanese label has few of them.
        let kana = task.body.chars().filter(|c| ('\u{3041}'..='\u{30ff}').contains(c)).count();
        let letters = task.body.chars().filter(char::is_ascii_alphabetic).count();
        if kana * 12 > letters { Self::Japanese } else { Self::English }
    }
}
