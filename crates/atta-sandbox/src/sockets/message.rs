//! Copies datagrams out of the calls that send them, and into the calls that receive them.

use rustix::io::{Errno, Result};

use super::address::{Address, field};
use crate::calls::{Answer, Call};

/// No UDP datagram is longer. A Unix datagram's limit is its socket's buffer, which is of this size by default.
const MAX_BYTES: usize = 208 << 10;
/// `sendmmsg` may send fewer messages than it was given.
const MAX_BATCH: u64 = 64;
// These are the offsets in `struct msghdr` and `struct mmsghdr` on a 64-bit machine.
const NAME_LENGTH: u64 = 8;
const CONTROL_LENGTH: u64 = 40;
const FLAGS: u64 = 48;
const SENT_LENGTH: u64 = 56;
const BATCH_STRIDE: u64 = 64;

/// An address in the caller's memory, and a length.
type Span = (u64, u64);

/// Where the parts of one datagram are in the caller's memory.
struct Layout {
    name: Span,
    parts: Vec<Span>,
    control: Span,
}

fn spans(bytes: &[u8]) -> Result<Vec<Span>> {
    bytes
        .chunks(16)
        .map(|pair| Ok((u64::from_ne_bytes(field(pair, 0)?), u64::from_ne_bytes(field(pair, 8)?))))
        .collect()
}

fn vector(call: &Call, (pointer, count): Span) -> Result<Vec<Span>> {
    if count > libc::UIO_MAXIOV as u64 { Err(Errno::MSGSIZE) } else { spans(&call.read(pointer, 16 * count as usize)?) }
}

impl Layout {
    fn of(call: &Call, index: u64) -> Result<Self> {
        let [_, pointer, length, _, name, name_length] = call.arguments;
        let plain = |name, parts| Ok(Self { name, parts, control: (0, 0) });
        match call.number {
            libc::SYS_write => plain((0, 0), vec![(pointer, length)]),
            libc::SYS_writev => plain((0, 0), vector(call, (pointer, length))?),
            libc::SYS_sendto | libc::SYS_recvfrom => plain((name, name_length), vec![(pointer, length)]),
            _ => {
                let header = spans(&call.read(pointer.wrapping_add(index * BATCH_STRIDE), FLAGS as usize)?)?;
                Ok(Self { name: header[0], parts: vector(call, header[1])?, control: header[2] })
            }
        }
    }
}

/// Returns the `MSG_` flags of a call that sends or receives.
pub(super) fn flags(call: &Call) -> i32 {
    match call.number {
        libc::SYS_write | libc::SYS_writev => 0,
        libc::SYS_sendmsg | libc::SYS_recvmsg => call.arguments[2] as i32,
        _ => call.arguments[3] as i32,
    }
}

pub(super) struct Message {
    to: Option<Address>,
    pub data: Vec<u8>,
    pub control: Vec<u8>,
}

impl Message {
    fn read(call: &Call, index: u64) -> Result<Self> {
        let Layout { name, parts, control } = Layout::of(call, index)?;
        let to = (name.0 != 0 && name.1 as u32 != 0).then(|| Address::read(call, name.0, name.1)).transpose()?;
        if parts.iter().fold(control.1, |sum, part| sum.saturating_add(part.1)) > MAX_BYTES as u64 {
            return Err(Errno::MSGSIZE);
        }
        let read = |(pointer, length): Span| call.read(pointer, length as usize);
        Ok(Self {
            to,
            data: parts.into_iter().map(read).collect::<Result<Vec<_>>>()?.concat(),
            control: read(control)?,
        })
    }

    /// Returns the datagrams in this message. QUIC libraries send several at once, and name their size.
    pub fn segments(&self) -> Vec<&[u8]> {
        let number = |at| field(&self.control, at).map(i32::from_ne_bytes);
        let mut at = 0;
        while let Ok(length @ 16..) = number(at) {
            let size = field(&self.control, at + 16).map(u16::from_ne_bytes);
            if let (Ok(libc::SOL_UDP), Ok(libc::UDP_SEGMENT), Ok(size @ 1..)) = (number(at + 8), number(at + 12), size)
            {
                return self.data.chunks(usize::from(size).max(self.data.len().div_ceil(128))).collect();
            }
            at += (length as usize).next_multiple_of(8);
        }
        vec![&self.data]
    }
}

/// The first messages of a call, which all have one destination.
pub(super) struct Batch {
    pub to: Address,
    pub messages: Vec<Message>,
}

impl Batch {
    pub fn read(call: &Call, peer: Option<Address>) -> Result<Self> {
        let count =
            if call.number == libc::SYS_sendmmsg { MAX_BATCH.min((call.arguments[2] as u32).into()) } else { 1 };
        let first = Message::read(call, 0)?;
        let named = first.to.clone();
        let more = (1..count).map_while(|index| Message::read(call, index).ok().filter(|next| next.to == named));
        let messages = [first].into_iter().chain(more).take(count as usize).collect();
        Ok(Self { to: named.or(peer).ok_or(Errno::DESTADDRREQ)?, messages })
    }

    /// Sends the messages until one fails, and returns what the call would have returned.
    pub fn send(&self, call: &Call, mut send: impl FnMut(&Message) -> Result<()>) -> Result<Answer> {
        for (index, message) in (0..).zip(&self.messages) {
            match send(message) {
                Err(_) if index > 0 => return Ok(Answer::Return(index as i64)),
                sent => sent?,
            }
            if call.number != libc::SYS_sendmmsg {
                return Ok(Answer::Return(message.data.len() as i64));
            }
            let length = (message.data.len() as u32).to_ne_bytes();
            call.write(call.arguments[1].wrapping_add(index * BATCH_STRIDE + SENT_LENGTH), &length)?;
        }
        Ok(Answer::Return(self.messages.len() as i64))
    }
}

/// Completes a `recvfrom` or a `recvmsg` with this datagram and the bytes of its sender's address.
pub(super) fn deliver(call: &Call, data: &[u8], sender: &[u8]) -> Result<Answer> {
    let (Layout { name, parts, .. }, mut rest) = (Layout::of(call, 0)?, data);
    for (pointer, length) in parts {
        let (part, after) = rest.split_at(rest.len().min(length as usize));
        call.write(pointer, part)?;
        rest = after;
    }
    let in_header = |offset: u64| call.arguments[1].wrapping_add(offset);
    let name_length = if call.number == libc::SYS_recvmsg { in_header(NAME_LENGTH) } else { name.1 };
    if name.0 != 0 {
        let room = u32::from_ne_bytes(field(&call.read(name_length, 4)?, 0)?) as usize;
        call.write(name.0, &sender[..room.min(sender.len())])?;
        call.write(name_length, &(sender.len() as u32).to_ne_bytes())?;
    }
    if call.number == libc::SYS_recvmsg {
        call.write(in_header(CONTROL_LENGTH), &[0; 8])?;
        call.write(in_header(FLAGS), &if rest.is_empty() { 0 } else { libc::MSG_TRUNC }.to_ne_bytes())?;
    }
    let left_out = if flags(call) & libc::MSG_TRUNC == 0 { rest.len() } else { 0 };
    Ok(Answer::Return((data.len() - left_out) as i64))
}
