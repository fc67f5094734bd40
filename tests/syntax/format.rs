//! `kola fmt`.

use std::os::unix::fs::{PermissionsExt, symlink};

use kola::front::syntax::lexer;
use kola::front::syntax::token::Kind;
use kola::front::{FileId, Sources};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::corpus::{kola, parse, valid_files};

fn format(text: &str) -> String {
    let mut sources = Sources::default();
    let file = sources.add("main.kl", text);
    kola::tools::fmt::format(&sources, file).unwrap_or_else(|_| panic!("{}\n{text}", parse(text).messages()))
}

/// The tree without its places, which is all that the checker sees.
fn meaning(text: &str) -> String {
    let tree = parse(text).tree;
    let shown = format!("{:?}{:?}", tree.items, tree.inner_items);
    shown.split("Span { file").map(|part| part.split_once('}').map_or(part, |(_, rest)| rest)).collect()
}

/// The tokens and comments in order, but for the marks that may be optional.
fn words(text: &str) -> String {
    let lexed = lexer::lex(FileId(0), text);
    let tokens =
        lexed.tokens.iter().filter(|token| !matches!(token.kind, Kind::Comma | Kind::Semicolon | Kind::BAR));
    let mut ranges: Vec<_> = tokens.map(|token| token.start as usize..token.end as usize).collect();
    ranges.extend(lexed.comments.iter().map(|comment| comment.range()));
    ranges.sort_by_key(|range| range.start);
    ranges.into_iter().map(|range| text[range].replace('\r', "")).collect()
}

fn assert_same(what: &str, old: &str, new: &str) {
    let same = old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b).count();
    let near = |text: &str| {
        String::from_iter(text[text.floor_char_boundary(same.saturating_sub(150))..].chars().take(300))
    };
    assert!(old == new, "{what}\n{}\n\ninto\n{}", near(old), near(new));
}

fn check(text: &str) {
    let once = format(text);
    assert_same("formatting again changes", &once, &format(&once));
    assert_same("formatting moves", &words(text), &words(&once));
    assert_same("formatting changes the meaning of", &meaning(text), &meaning(&once));
}

const UNTIDY: &str = r##"#!/usr/bin/env kola


// The header.
use std :: net::{ Addr,Udp , };use store::wal  as journal;
/// Docs.
pub  resource struct Lease [ r,T:Data+Send ] {pub id:u64,name:& r mut [ T ] , }
enum Shape{
  Empty, // nothing


  Circle( f64 ),Rect{w:f64,h:f64}
  // more to come
}
struct Nothing {

}
type Step[effect e]=fn( (u8,),&&(u8) ,[u8;4*N])->(fn())!{ e,alloc( heap ) };
const PRIMES:[u32;30]=[2,3,5,7,11,13,17,19,23,29,31,37,41,43,47,53,59,61,67,71,73,79,83,89,97,101,103,107,109,113];
impl[T]Stack[T]{fn push(&r mut self,mut v:T)!{alloc(heap)}{self.items.push(v);}

const MAX:u8=1;}
fn a_long_signature(first_argument: u64, second_argument: &mut Vec[String], third: Sys) -> Result[(), Error] !{io} {

	let ((a,),[b,rest@..],Point{x:(1|2),ref mut y,..})=(- - 1,& &mut *p,1..=2)else{return;};;
	let total=first_argument*1000+second_argument.len as% u64*2000+third.clock.now()*3000+a_function(1,2,3);
	'outer:for i in(0..n).rev(){if i==0{continue 'outer;}else if ! done{break;}else{work( /* quickly */ i );step();}}
	defer tx.close() ; defer{a();b();}
	let text="one
  two";
	if the_first_condition_holds(first_argument) && the_second_condition_holds(second_argument) || overridden {
		return Ok(Response{status:200,body:f"{ a+b :>4} is kept as it is",headers:Map[String,String]::new(),ok:true});
	}
	// between
	else { }
	let found=second_argument.first().unwrap().trim_start().strip_prefix("a rather long prefix")?.to_string();
	match rx.recv(250){Recv::Msg(n)if n>0=>{sum+=n;},|Recv::Timeout|Recv::Closed=>return}
	let n=match x{0=>1,_=>2,};
	nursery n in sys{within 10{shield{region r{alloc in r[0;n]}}}?;}?;
	assert total==expected_total_of_all_the_items_in_the_list(second_argument),"the totals should be the same";
	fn inner(){}
	call(a, // first
	  b /* second */)

}
test  adds ( ) traps  "overflow" { /* nothing */ }
// The end."##;

#[test]
fn there_is_one_style() {
    check(UNTIDY);
    insta::assert_snapshot!("style", format(UNTIDY));
    check("fn main() { f[T,](xs[i,], g[&u8](), h[&u8,]()); }");
    check("fn main() { 1.\n.max(2.); match x { 1. ..2. => 1. .., 3. ..=4. => 1. /* one */ .abs() } }");
    check(&format!("fn main() {{ 1. {} }}", ".max(2.)".repeat(20)));
    assert_eq!(format(" \n\n"), "");
    assert_eq!(format("\n// alone"), "// alone\n");
}

#[test]
fn formatting_keeps_every_files_meaning_and_comments_and_is_idempotent() {
    valid_files().iter().for_each(|(_, text)| check(text));
}

#[test]
fn comments_and_line_ends_may_stand_between_any_two_tokens() {
    let gaps =
        [" /* a */ ", " // b\n", "\n// c\n", "\n\n/* d */ ", " /* e\n f */ ", "\n", "\n\n", " /* g */\n"];
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let files = valid_files().into_iter().map(|(_, text)| text).filter(|text| text.len() < 1_500);
    for mut text in files.chain(std::iter::repeat_n(UNTIDY.into(), 60)) {
        let mut in_formats = 0;
        let tokens = lexer::lex(FileId(0), &text).tokens;
        for token in tokens.iter().rev() {
            in_formats +=
                i32::from(token.kind == Kind::FormatClose) - i32::from(token.kind == Kind::FormatOpen);
            if in_formats == 0 && token.kind != Kind::End && random.random_ratio(1, 25) {
                text.insert_str(token.start as usize, gaps[random.random_range(0..gaps.len())]);
            }
        }
        check(&text);
    }
}

#[test]
fn long_chains_and_deep_nesting_are_formatted() {
    let chains = [" + 1", ".next()", " * 2 - 3"].map(|link| format!("x{}", link.repeat(5_000)));
    let deep = format!("{}1{}", "f(".repeat(250), ")".repeat(250));
    for body in chains.into_iter().chain([format!("{} {{}}", "if c {} else ".repeat(5_000)), deep]) {
        let text = format!("fn main() {{ {body} }}");
        assert_eq!(words(&format(&text)), words(&text));
    }
}

#[test]
fn the_command_changes_only_what_it_can_and_should() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    let read = |name: &str| std::fs::read_to_string(at(name)).unwrap();
    std::fs::create_dir(at("lib")).unwrap();
    let files = [
        ("kola.toml", ""),
        ("script.kl", "fn main( ){}"),
        ("lib/saved.kl", "\u{feff}fn f() {\r\nx();// é\r\n}"),
        ("broken.kl", "fn main( {"),
        ("real.txt", "fn  g() {}"),
    ];
    files.iter().for_each(|(name, text)| std::fs::write(at(name), text).unwrap());
    std::fs::set_permissions(at("script.kl"), PermissionsExt::from_mode(0o755)).unwrap();
    symlink("real.txt", at("link.kl")).unwrap();

    let (code, listed, _) = kola(folder.path(), &["fmt", "--check", "lib", "script.kl"], "");
    assert_eq!((code, &*listed), (1, "lib/saved.kl is not formatted\nscript.kl is not formatted\n"));
    assert_eq!(read("script.kl"), "fn main( ){}");

    let (code, _, errors) = kola(folder.path(), &["fmt"], "");
    assert!(code == 1 && errors.contains("--> broken.kl:1:"), "{errors}");
    assert_eq!(read("broken.kl"), "fn main( {");
    assert_eq!(read("script.kl"), "fn main() {}\n");
    assert_eq!(read("lib/saved.kl"), "\u{feff}fn f() {\r\n    x(); // é\r\n}\r\n");
    assert_eq!(read("real.txt"), "fn g() {}\n");
    assert!(at("link.kl").is_symlink());
    assert_eq!(at("script.kl").metadata().unwrap().permissions().mode() & 0o777, 0o755);
    assert_eq!(kola(folder.path(), &["fmt", "--check", "lib", "script.kl"], "").0, 0);
    assert_eq!(kola(folder.path(), &["fmt", "-"], "const  A:u8=1;").1, "const A: u8 = 1;\n");
}

#[test]
fn the_repositorys_own_programs_are_formatted() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let (code, listed, errors) =
        kola(root, &["fmt", "--check", "std", "examples", "benches/programs", ".ci/fuzz/src"], "");
    assert_eq!(code, 0, "{listed}{errors}");
}
