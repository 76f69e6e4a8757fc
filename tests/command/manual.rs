//! The manual's commands run, and every subcommand explains itself.

use std::path::Path;
use std::process::Command;

use crate::shell::{Run, Shell};

/// Its commands read what its MATLAB lines save.
const SCRIPTS: &str = "docs/guides/scripts.md";

/// A page's blocks of code, in order, each with its language.
fn blocks(page: &Path) -> Vec<(String, String)> {
    let text = std::fs::read_to_string(page).unwrap().replace("\r\n", "\n").replace("\\\n", "");
    let fenced = text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    fenced.map(|(language, code)| (language.into(), code.into())).collect()
}

/// The arguments of a block's `ambfunc` lines.
fn commands(code: &str) -> impl Iterator<Item = &str> {
    code.lines().filter_map(|line| line.strip_prefix("ambfunc ")?.split(" #").next())
}

#[test]
fn every_command_in_the_manual_runs() {
    let parts = ["docs/guides", "docs/reference"].map(|part| std::fs::read_dir(part).unwrap());
    let pages = parts.into_iter().flatten().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|ending| ending == "md"));
    let mut count = 0;
    for page in pages.filter(|page| page != Path::new(SCRIPTS)).chain(["README.md".into()]) {
        let shell = Shell::new();
        let blocks = blocks(&page);
        let in_shell = blocks.iter().filter(|(language, _)| language == "sh");
        for command in in_shell.flat_map(|(_, code)| commands(code)) {
            let run = shell.run(command);
            assert_eq!(run.status, Some(0), "{}: {command}\n{run:#?}", page.display());
            count += 1;
        }
    }
    assert!(count >= 20, "only {count} commands were found");
}

#[test]
#[ignore = "needs GNU Octave and its signal package"]
fn octave_computes_what_each_call_in_the_manual_does() {
    let blocks = blocks(SCRIPTS.as_ref());
    let (pairs, []) = blocks[1..].as_chunks::<2>() else { panic!("a script has no call") };
    assert!(pairs.len() >= 10, "only {} scripts were found", pairs.len());

    let mut program =
        format!("pkg load signal; randn('seed', 1); rand('seed', 1);\n{}", blocks[0].1);
    for (index, [(_, script), _]) in pairs.iter().enumerate() {
        program += &format!("{script}save('-v7', 'want{index}.mat', 'want'); clear want\n");
    }
    let shell = Shell::new();
    std::fs::write(shell.path("scripts.m"), program).unwrap();
    Run::of(Command::new("octave-cli").arg("scripts.m").current_dir(shell.path(""))).succeeds();

    for (index, [_, (_, call)]) in pairs.iter().enumerate() {
        shell.run(commands(call).next().unwrap()).succeeds();
        let comparison = shell.run(&format!("compare got.mat want{index}.mat"));
        assert_eq!(comparison.status, Some(0), "{call}{}", comparison.stdout);
        std::fs::remove_file(shell.path("got.mat")).unwrap();
    }
}

#[test]
fn every_subcommand_has_an_example_and_completions() {
    let shell = Shell::new();
    let help = shell.run("--help").succeeds().stdout;
    let completions = shell.run("completions bash").succeeds().stdout;
    let listed = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap().lines();
    let names: Vec<_> = listed
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    assert!(names.contains(&"caf"));
    for name in names.into_iter().filter(|&name| name != "help") {
        let help = shell.run(&format!("{name} --help")).succeeds().stdout;
        assert!(help.contains("Example") && help.contains(&format!("  ambfunc {name} ")), "{help}");
        assert!(completions.contains(&format!("ambfunc,{name})")), "{name}");
    }
}
