//! Keeps replies for conditional requests. When the cache is full, it drops the least recently used reply.

use lru::LruCache;

use super::Reply;

const MAX_BYTES: usize = 32 << 20;
/// An estimate for an entry's URL and headers. It also limits the number of entries.
const OVERHEAD: usize = 4096;

pub struct Cache {
    entries: LruCache<String, Reply>,
    bytes: usize,
}

fn size(reply: &Reply) -> usize {
    reply.body.len() + OVERHEAD
}

impl Default for Cache {
    fn default() -> Self {
        Self { entries: LruCache::unbounded(), bytes: 0 }
    }
}

impl Cache {
    pub fn get(&mut self, url: &str) -> Option<Reply> {
        self.entries.get(url).cloned()
    }

    pub fn put(&mut self, url: &str, reply: &Reply) {
        self.bytes += size(reply);
        self.bytes -= self.entries.put(url.to_owned(), reply.clone()).as_ref().map_or(0, size);
        while self.bytes > MAX_BYTES
            && let Some((_, oldest)) = self.entries.pop_lru()
        {
            self.bytes -= size(&oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_reply_is_dropped_first() {
        let (mut cache, third) = (Cache::default(), Reply { body: vec![0; MAX_BYTES / 3].into(), ..Reply::default() });
        ["a", "a", "b"].iter().for_each(|url| cache.put(url, &third));
        cache.get("a");
        cache.put("c", &third);
        assert_eq!(["a", "b", "c"].map(|url| cache.get(url).is_some()), [true, false, true]);
    }
}
