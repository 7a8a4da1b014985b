use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

const PATIENCE: Duration = Duration::from_secs(60);

/// An ext4 image on a loop device, whose power can be cut. The image is beside the folder that it is mounted at.
pub struct Disk {
    folder: PathBuf,
}

impl Disk {
    /// Creates `folder` and mounts a new disk there. Gives `None` without root or a loop device.
    pub fn new(folder: &Path, megabytes: u32) -> Option<Self> {
        let disk = Self { folder: folder.to_owned() };
        let make = format!(r#"truncate -s {megabytes}M "$0.img"; mkfs.ext4 -q -b 4096 "$0.img"; mkdir "$0""#);
        (disk.sh(&make) && disk.mount()).then_some(disk)
    }

    /// Kills the processes, and loses every write that has not reached the disk. The disk is then mounted again.
    pub fn cut_power(&self, processes: &[u32]) {
        let signal = |signal| {
            for pid in processes.iter().filter_map(|pid| Pid::from_raw(*pid as i32)) {
                let _ = kill_process(pid, signal);
            }
        };
        signal(Signal::STOP);
        // A copy that overlaps a write could have that write without an earlier one, which no power cut does.
        let copy = r#"writes() { awk '{ print $5, $9 }' "/sys/block/$(basename "$(findmnt -no SOURCE "$0")")/stat"; }
            for _ in $(seq 100); do
                before=$(writes); sleep 0.1; cp --sparse=always "$0.img" "$0.cut"
                [ "$(writes)" != "${before% *} 0" ] || exit 0
            done; exit 1"#;
        let is_copied = self.sh(copy);
        signal(Signal::KILL);
        assert!(
            is_copied && self.unmount() && self.sh(r#"mv "$0.cut" "$0.img""#) && self.mount(),
            "cannot cut the power"
        );
    }

    fn mount(&self) -> bool {
        self.sh(r#"mount -o loop "$0.img" "$0""#)
    }

    /// The children of a killed process use the disk for a moment longer.
    fn unmount(&self) -> bool {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            if self.sh(r#"! mountpoint -q "$0" || umount "$0" 2>/dev/null || { sleep 0.1; false; }"#) {
                return true;
            }
        }
        false
    }

    /// The script gets the folder as `$0`.
    fn sh(&self, script: &str) -> bool {
        let script = format!("PATH=$PATH:/usr/sbin:/sbin; {script}");
        Command::new("sh").args(["-ec", &script]).arg(&self.folder).status().is_ok_and(|status| status.success())
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        self.unmount();
    }
}
