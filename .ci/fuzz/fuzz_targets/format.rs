#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| kola_fuzz::format(input));
libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    kola_fuzz::mutate::source(data, size, max_size, seed)
});
