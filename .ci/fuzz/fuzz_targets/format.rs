#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| kola_fuzz::format(input));
