//! Compiles rules about system calls into a seccomp filter.

use std::ops::Range;

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W, SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO,
    SECCOMP_RET_USER_NOTIF, c_long, sock_filter,
};
use rustix::io::Errno;

/// These are the kernel's audit ids of the processor's architecture, and of its 32-bit form.
const ARCHITECTURES: Option<(u32, u32)> = if cfg!(target_arch = "x86_64") {
    Some((0xC000_003E, 0x4000_0003))
} else if cfg!(target_arch = "aarch64") {
    Some((0xC000_00B7, 0x4000_0028))
} else {
    None
};

/// The x32 entry point has the audit id of x86-64, and numbers its calls from here.
const FIRST_X32_CALL: u32 = 0x4000_0000;

/// Compares a masked word of the call's data with a value.
#[derive(Clone, Copy)]
struct Test {
    offset: u32,
    mask: u32,
    comparison: u32,
    value: u32,
    expected: bool,
}

/// Selects the calls that pass all its tests. They go to the listener, unless the rule names their result.
/// A test sees only the lower 32 bits of an argument.
#[derive(Clone)]
pub(crate) struct Rule {
    is_32_bit: bool,
    call: u32,
    tests: Vec<Test>,
    action: u32,
}

impl Rule {
    pub fn on(call: c_long) -> Self {
        Self { is_32_bit: false, call: call as u32, tests: Vec::new(), action: SECCOMP_RET_USER_NOTIF }
    }

    /// Refuses a call of the 32-bit entry point, which has its own numbers. Such calls never go to the listener.
    pub fn refuse_32_bit(on_x86: c_long, on_arm: c_long) -> Self {
        let call = if cfg!(target_arch = "x86_64") { on_x86 } else { on_arm };
        Self { is_32_bit: true, ..Self::on(call).fail(Errno::NOSYS) }
    }

    fn test(mut self, argument: usize, mask: u32, comparison: u32, value: u32, expected: bool) -> Self {
        self.tests.push(Test { offset: 16 + 8 * argument as u32, mask, comparison, value, expected });
        self
    }

    pub fn equal(self, argument: usize, value: i32) -> Self {
        self.test(argument, u32::MAX, BPF_JEQ, value as u32, true)
    }

    pub fn unequal(self, argument: usize, value: i32) -> Self {
        self.test(argument, u32::MAX, BPF_JEQ, value as u32, false)
    }

    pub fn any_bit(self, argument: usize, bits: i32) -> Self {
        self.test(argument, bits as u32, BPF_JEQ, 0, false)
    }

    pub fn within(self, argument: usize, range: Range<i32>) -> Self {
        let from = self.test(argument, u32::MAX, BPF_JGE, range.start as u32, true);
        from.test(argument, u32::MAX, BPF_JGE, range.end as u32, false)
    }

    pub fn fail(self, error: Errno) -> Self {
        Self { action: SECCOMP_RET_ERRNO | error.raw_os_error() as u32, ..self }
    }

    /// Makes the call return zero, and do nothing.
    pub fn ignore(self) -> Self {
        Self { action: SECCOMP_RET_ERRNO, ..self }
    }

    /// The steps start and end with the call's number in the accumulator.
    fn steps(&self) -> Vec<sock_filter> {
        let length = 3 * self.tests.len() as u8;
        let mut steps = vec![jump(BPF_JEQ, self.call, 0, length + 2)];
        for (test, left) in self.tests.iter().zip((1..=length).rev().step_by(3)) {
            let (if_true, if_false) = if test.expected { (0, left - 2) } else { (left - 2, 0) };
            let compare = jump(test.comparison, test.value, if_true, if_false);
            steps.extend([load(test.offset), step(BPF_ALU | BPF_AND, test.mask), compare]);
        }
        steps.extend([step(BPF_RET, self.action), load(0)]);
        steps
    }
}

fn step(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

fn load(offset: u32) -> sock_filter {
    step(BPF_LD | BPF_W | BPF_ABS, offset)
}

fn jump(comparison: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { jt, jf, ..step(BPF_JMP | comparison, k) }
}

/// Returns `None` on an unknown architecture. A rule that names a result wins over a rule that asks the listener.
pub(crate) fn compile(mut rules: Vec<Rule>) -> Option<Vec<sock_filter>> {
    let (native, narrow) = ARCHITECTURES?;
    rules.sort_by_key(|rule| rule.action == SECCOMP_RET_USER_NOTIF);
    let unknown = step(BPF_RET, SECCOMP_RET_ERRNO | libc::ENOSYS as u32);
    let mut program = vec![load(4)];
    for (architecture, is_32_bit) in [(native, false), (narrow, true)] {
        let mut part = vec![load(0), jump(BPF_JGE, FIRST_X32_CALL, 0, 1), unknown];
        part.extend(rules.iter().filter(|rule| rule.is_32_bit == is_32_bit).flat_map(Rule::steps));
        part.push(step(BPF_RET, SECCOMP_RET_ALLOW));
        program.extend([jump(BPF_JEQ, architecture, 1, 0), step(BPF_JMP | libc::BPF_JA, part.len() as u32)]);
        program.extend(part);
    }
    program.push(unknown);
    Some(program)
}
