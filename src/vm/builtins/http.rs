//! The parsing behind `std::http`: heads, dates and URLs. The protocol itself is kola code.

use std::mem::MaybeUninit;
use std::time::{Duration, UNIX_EPOCH};

use httparse::{Error, Header, ParserConfig, Request, Response, Status};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::{Position, Url};

use super::Builtin;
use crate::vm::heap::Buffer;
use crate::vm::{Cx, Trap};

pub const TABLE: &[Builtin] = builtins![http_parse_head, http_date, url_decode, url_encode, url_resolve];

/// As in `std/http/wire.kl`.
enum Parsed {
    Complete,
    Partial,
    Malformed,
    TooManyHeaders,
}

/// As in `std/http/wire.kl`.
#[repr(C)]
struct Head {
    len: usize,
    fields_at: usize,
    fields_end: usize,
    minor: usize,
    method_end: usize,
    target_end: usize,
    status: usize,
}

/// `bytes` starts with the first line itself, and no empty one.
fn http_parse_head(_: &mut Cx, bytes: &[u8], is_request: bool, max_headers: usize, head: &mut Head) -> u8 {
    let mut usual = [MaybeUninit::uninit(); 128];
    let mut many;
    let room = match usual.get_mut(..max_headers) {
        Some(room) => room,
        None => {
            many = Box::new_uninit_slice(max_headers.min(bytes.len()));
            &mut many[..]
        }
    };
    let parsed = match parse(bytes, is_request, room, head) {
        Ok(Status::Complete(len)) => {
            head.len = len;
            head.fields_at = memchr::memchr(b'\n', bytes).map_or(0, |end| end + 1);
            head.fields_end = len - if bytes[..len].ends_with(b"\r\n") { 2 } else { 1 };
            Parsed::Complete
        }
        Ok(Status::Partial) => Parsed::Partial,
        Err(Error::TooManyHeaders) => Parsed::TooManyHeaders,
        Err(_) => Parsed::Malformed,
    };
    parsed as u8
}

fn parse<'a>(
    bytes: &'a [u8],
    is_request: bool,
    room: &mut [MaybeUninit<Header<'a>>],
    head: &mut Head,
) -> httparse::Result<usize> {
    if is_request {
        let mut request = Request::new(&mut []);
        let status = request.parse_with_uninit_headers(bytes, room)?;
        head.minor = request.version.unwrap_or(0).into();
        head.method_end = request.method.map_or(0, str::len);
        head.target_end = head.method_end + 1 + request.path.map_or(0, str::len);
        Ok(status)
    } else {
        let mut response = Response::new(&mut []);
        let status =
            ParserConfig::default().parse_response_with_uninit_headers(&mut response, bytes, room)?;
        head.minor = response.version.unwrap_or(0).into();
        head.status = response.code.unwrap_or(0).into();
        Ok(status)
    }
}

fn http_date(cx: &mut Cx, unix_seconds: u64, out: &mut Buffer) -> Result<(), Trap> {
    // The format ends with the year 9999, which a simulated clock can pass.
    const LAST_SECOND: u64 = 253_402_300_799;
    let time = UNIX_EPOCH + Duration::from_secs(unix_seconds.min(LAST_SECOND));
    out.extend(&mut cx.heap, httpdate::fmt_http_date(time).as_bytes())
}

fn url_decode(cx: &mut Cx, text: &str, out: &mut Buffer) -> Result<(), Trap> {
    out.extend(&mut cx.heap, percent_decode_str(text).decode_utf8_lossy().as_bytes())
}

fn url_encode(cx: &mut Cx, text: &str, out: &mut Buffer) -> Result<(), Trap> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).try_for_each(|part| out.extend(&mut cx.heap, part.as_bytes()))
}

fn url_resolve(cx: &mut Cx, base: &str, reference: &str, out: &mut Buffer) -> Result<(), Trap> {
    match Url::options().base_url(Url::parse(base).ok().as_ref()).parse(reference) {
        Ok(url) => out.extend(&mut cx.heap, url[..Position::AfterQuery].as_bytes()),
        Err(_) => Ok(()),
    }
}
