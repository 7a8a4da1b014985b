//! Replies kept for conditional requests. Those that were used longest ago make room.

use std::collections::HashMap;

use super::Reply;

const ROOM: usize = 32 << 20;
/// Stands for the URL and the headers, and so bounds the number of entries too.
const OVERHEAD: usize = 4096;

#[derive(Default)]
pub struct Cache {
    entries: HashMap<String, (u64, Reply)>,
    size: usize,
    clock: u64,
}

impl Cache {
    pub fn get(&mut self, url: &str) -> Option<Reply> {
        let (used, reply) = self.entries.get_mut(url)?;
        self.clock += 1;
        *used = self.clock;
        Some(reply.clone())
    }

    pub fn put(&mut self, url: &str, reply: &Reply) {
        self.remove(url);
        self.clock += 1;
        self.size += reply.body.len() + OVERHEAD;
        self.entries.insert(url.to_owned(), (self.clock, reply.clone()));
        while self.size > ROOM
            && let Some((oldest, _)) = self.entries.iter().min_by_key(|(_, (used, _))| used)
        {
            self.remove(&oldest.clone());
        }
    }

    fn remove(&mut self, url: &str) {
        if let Some((_, reply)) = self.entries.remove(url) {
            self.size -= reply.body.len() + OVERHEAD;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_used_longest_ago_makes_room() {
        let (mut cache, third) = (Cache::default(), Reply { body: vec![0; ROOM / 3].into(), ..Reply::default() });
        ["a", "a", "b"].iter().for_each(|url| cache.put(url, &third));
        cache.get("a");
        cache.put("c", &third);
        assert_eq!(["a", "b", "c"].map(|url| cache.get(url).is_some()), [true, false, true]);
    }
}
