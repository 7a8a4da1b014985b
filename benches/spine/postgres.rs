//! The same field in a temporary Postgres, with synced commits.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use atta_field::Deposit;
use jiff::Timestamp;

use crate::rig::{median, output};

/// Postgres refuses to run as root.
const NOBODY: u32 = 65_534;
const SCHEMA: &str = r#"CREATE TABLE deposit (id bigserial PRIMARY KEY, scope text COLLATE "C",
    location text COLLATE "C", worker text, strength float8, half_life float8, at float8, metadata jsonb);
    CREATE INDEX ON deposit (scope, location)"#;
const TARGET: &str = "deposit (scope, location, worker, strength, half_life, at, metadata)";

pub struct Postgres {
    dir: tempfile::TempDir,
    bin: PathBuf,
    port: String,
}

impl Postgres {
    pub fn start() -> Result<Self> {
        let debian = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let on_path = which::which("initdb").ok().and_then(|file| Some(file.parent()?.to_owned()));
        let bin = debian.map(|version| version.path().join("bin")).max().or(on_path).context("it is not installed")?;
        let port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
        let postgres = Self { dir: tempfile::tempdir()?, bin, port };
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(postgres.dir.path(), Some(NOBODY), Some(NOBODY))?;
        }
        output(postgres.command("initdb").args(["-A", "trust", "-U", "postgres", "--no-sync"]))?;
        let options = "-h 127.0.0.1 -k '' -c shared_buffers=1GB -c work_mem=256MB -c jit=off";
        output(postgres.command("pg_ctl").args(["start", "-w", "-l", "log", "-o", options]))?;
        postgres.sql(SCHEMA)?;
        Ok(postgres)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.bin.join(program));
        command.current_dir(self.dir.path()).env_clear().env("PGDATA", "data").env("PGPORT", &self.port);
        command.env("PGHOST", "127.0.0.1").env("PGUSER", "postgres");
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn sql(&self, sql: &str) -> Result<String> {
        output(self.command("psql").args(["-XqAt", "-c", sql]))
    }

    fn pgbench(&self, script: &str, arguments: &[&str]) -> Result<f64> {
        std::fs::write(self.dir.path().join("script"), script)?;
        let report = output(self.command("pgbench").args(["-n", "-M", "prepared", "-f", "script"]).args(arguments))?;
        let rate = report.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next());
        Ok(rate.context("pgbench gave no rate")?.parse()?)
    }

    /// Gives the number of single-row commits per second, from 16 clients.
    pub fn commit_rate(&self) -> Result<f64> {
        let row =
            r#"'file', 'app/services/module_' || :i || '.py', 'sentry', 2, 1209600, 1.8e9, '{"category": "test_gap"}'"#;
        let script = format!("\\set i random(0, 99999)\nINSERT INTO {TARGET} VALUES ({row});");
        let rates = (0..3).map(|_| self.pgbench(&script, &["-c", "16", "-T", "2"])).collect::<Result<_>>()?;
        self.sql("TRUNCATE deposit")?;
        Ok(median(rates))
    }

    pub fn copy(&self, deposits: &[Deposit]) -> Result<()> {
        let copy = format!("COPY {TARGET} FROM STDIN");
        let mut psql = self.command("psql").args(["-Xq", "-c", &copy]).stdin(Stdio::piped()).spawn()?;
        let mut rows = std::io::BufWriter::new(psql.stdin.take().context("psql has no input")?);
        for Deposit { scope, location, worker, strength, half_life_days, at, metadata, .. } in deposits {
            let (half_life, at, metadata) =
                (half_life_days * 86_400.0, at.as_second(), serde_json::to_string(metadata)?);
            writeln!(rows, "{scope}\t{location}\t{worker}\t{strength}\t{half_life}\t{at}\t{metadata}")?;
        }
        rows.flush()?;
        drop(rows);
        ensure!(psql.wait()?.success(), "COPY failed");
        Ok(())
    }

    /// Deposits with the same half-life and sign decay alike, so they are summed into one row.
    pub fn fold(&self, now: Timestamp) -> Result<()> {
        let now = now.as_second();
        self.sql(&format!(
            "CREATE TABLE rollup AS SELECT scope, location, half_life, {now}::float8 AS at,
                sum(strength * power(0.5::float8, ({now} - at) / half_life)) AS strength
             FROM deposit GROUP BY scope, location, half_life, strength > 0"
        ))?;
        self.sql("VACUUM ANALYZE deposit, rollup")?;
        self.sql("CHECKPOINT").map(drop)
    }

    /// Gives the milliseconds that a query for the top 20 of the summed table takes.
    pub fn top(&self, now: Timestamp) -> Result<f64> {
        let query = format!(
            "SELECT scope, location, sum(v) AS net, sum(greatest(v, 0)), sum(greatest(-v, 0)) FROM (
                SELECT scope, location, strength * power(0.5::float8, ({} - at) / half_life) AS v FROM rollup) d
             GROUP BY scope, location ORDER BY net DESC LIMIT 20;",
            now.as_second()
        );
        Ok(1000.0 / self.pgbench(&query, &["-t", "3"])?)
    }

    pub fn net(&self, location: &str, at: Timestamp) -> Result<f64> {
        let sum = format!("sum(strength * power(0.5::float8, ({} - at) / half_life))", at.as_second());
        Ok(self.sql(&format!("SELECT {sum} FROM rollup WHERE location = '{location}'"))?.trim().parse()?)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = output(self.command("pg_ctl").args(["stop", "-m", "immediate"]));
    }
}
