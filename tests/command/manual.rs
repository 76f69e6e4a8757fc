//! The manual's commands run and print what it shows, its links lead somewhere, and every
//! subcommand explains itself.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::readers_files;
use crate::shell::{Run, Shell};

/// Each of its calls has to give the result of the MATLAB lines above it.
const SCRIPTS: &str = "docs/guides/scripts.md";
/// Its commands read what its MATLAB lines save.
const MATLAB_TUTORIAL: &str = "docs/tutorials/matlab-script.md";

fn pages() -> Vec<PathBuf> {
    let folders = ["", "tutorials", "guides", "reference", "internals"];
    let entries =
        folders.iter().flat_map(|name| std::fs::read_dir(Path::new("docs").join(name)).unwrap());
    let paths = entries.map(|entry| entry.unwrap().path());
    let pages = paths.filter(|page| page.extension().is_some_and(|ending| ending == "md"));
    pages.chain(["README.md".into(), "CONTRIBUTING.md".into()]).collect()
}

/// A page's prose and its blocks of code, in turn.
fn parts(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap().replace("\r\n", "\n").replace("\\\n", "");
    text.split("```").map(String::from).collect()
}

/// A page's blocks of code, in order, each with its language.
fn blocks(page: &Path) -> Vec<(String, String)> {
    let parts = parts(page);
    let fenced = parts.iter().skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    fenced.map(|(language, code)| (language.into(), code.into())).collect()
}

/// The arguments of a block's `ambfunc` lines.
fn commands(code: &str) -> impl Iterator<Item = &str> {
    code.lines().filter_map(|line| line.strip_prefix("ambfunc ")?.split(" #").next())
}

fn run_octave(shell: &Shell, program: &str) {
    std::fs::write(shell.path("script.m"), program).unwrap();
    Run::of(Command::new("octave-cli").arg("script.m").current_dir(shell.path(""))).succeeds();
}

/// Runs a `script` with stand-ins for the reader's radio and for their program.
#[cfg(unix)]
fn run_with_a_radio(shell: &Shell, script: &str) {
    const STAND_INS: &str = r#"set -e
        ambfunc() { "$AMBFUNC" "$@"; }
        your-radio() { cat radio0.ci16 > "$2" & cat radio1.ci16 > "$3"; }
        your-program() { cat > listed.csv; }
    "#;
    let mut bash = Command::new("bash");
    bash.args(["-c", &format!("{STAND_INS}{script}")]).current_dir(shell.path(""));
    Run::of(bash.env("AMBFUNC", shell.command().get_program())).succeeds();
    let listed = std::fs::read_to_string(shell.path("listed.csv")).unwrap();
    assert!(listed.lines().count() > 1, "the radio's echo is not listed: {listed}");
}

/// Figures only have to be near: they vary with the processor, and with the choices of `radar`.
fn is_same_line(shown: &str, printed: &str) -> bool {
    let words = |line: &str| -> Vec<String> {
        line.split([' ', ',', ';', ':']).filter(|word| !word.is_empty()).map(String::from).collect()
    };
    let is_same_word = |(a, b): (&String, &String)| match (a.parse::<f64>(), b.parse::<f64>()) {
        (Ok(a), Ok(b)) => (a - b).abs() <= 0.5 + 0.01 * a.abs(),
        _ => a == b,
    };
    let (shown, printed) = (words(shown), words(printed));
    shown.len() == printed.len() && shown.iter().zip(&printed).all(is_same_word)
}

/// Runs each `$` line of a transcript. The lines under it have to be among those that it prints.
fn replay(shell: &Shell, transcript: &str) {
    for entry in format!("\n{transcript}").split("\n$ ").skip(1) {
        let (line, shown) = entry.split_once('\n').unwrap_or((entry, ""));
        let printed = match line.split_once(' ') {
            Some(("cat", file)) => std::fs::read_to_string(shell.path(file)).unwrap(),
            Some(("ambfunc", arguments)) => {
                let run = shell.run(arguments);
                let status = i32::from(shown.contains("MISMATCH"));
                assert_eq!(run.status, Some(status), "{line}\n{run:#?}");
                run.stderr + &run.stdout
            }
            _ => panic!("a transcript has only cat and ambfunc, but this is {line}"),
        };
        for shown in shown.lines().filter(|&shown| !["", "..."].contains(&shown)) {
            let is_printed = printed.lines().any(|printed| is_same_line(shown, printed));
            assert!(is_printed, "{line}\ndoes not print\n{shown}\nbut\n{printed}");
        }
    }
}

/// Does what a reader of the page would do, in a folder with only their own files. Returns how many
/// blocks ran.
fn follow(page: &Path) -> usize {
    let (shell, mut count) = (Shell::new(), 0);
    readers_files::provide(page, &shell);
    for (language, code) in blocks(page) {
        match language.as_str() {
            "sh" if commands(&code).next().is_some() => {
                for command in commands(&code) {
                    let run = shell.run(command);
                    assert_eq!(run.status, Some(0), "{}: {command}\n{run:#?}", page.display());
                }
            }
            #[cfg(unix)]
            "bash" => run_with_a_radio(&shell, &code),
            "console" => replay(&shell, &code),
            "matlab" if page == Path::new(MATLAB_TUTORIAL) => run_octave(&shell, &code),
            _ => continue,
        }
        count += 1;
    }
    count
}

#[test]
fn every_command_in_the_manual_runs_and_prints_what_it_shows() {
    let needs_octave =
        |page: &PathBuf| [SCRIPTS, MATLAB_TUTORIAL].map(PathBuf::from).contains(page);
    let pages = pages().into_iter().filter(|page| !needs_octave(page));
    let count: usize = pages.map(|page| follow(&page)).sum();
    assert!(count >= 20, "only {count} blocks of commands were found");
}

#[test]
#[ignore = "needs GNU Octave and its signal package"]
fn octave_computes_what_the_tutorial_shows() {
    assert!(follow(MATLAB_TUTORIAL.as_ref()) >= 4);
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
    run_octave(&shell, &program);

    for (index, [_, (_, call)]) in pairs.iter().enumerate() {
        shell.run(commands(call).next().unwrap()).succeeds();
        let comparison = shell.run(&format!("compare got.mat:got want{index}.mat"));
        assert_eq!(comparison.status, Some(0), "{call}{comparison:#?}");
        std::fs::remove_file(shell.path("got.mat")).unwrap();

        // The search needs only the inputs, the flags that name or describe files, and the sample
        // rate.
        let mut parts = commands(call).next().unwrap().trim_end_matches("-o got.mat").split(" --");
        let inputs = parts.next().unwrap();
        let is_known = |flag: &&str| {
            let names = ["sample-rate", "format", "shape", "dims"];
            flag.contains(".mat") || names.iter().any(|name| flag.starts_with(name))
        };
        let given = parts.filter(is_known);
        let given: String = given.map(|flag| format!(" --{flag}")).collect();
        // Detection makes no map.
        if !inputs.starts_with("detect") {
            let found = shell.run(&format!("{inputs}{given} --match want{index}.mat")).succeeds();
            assert!(!found.stdout.contains("and then"), "{call}{}", found.stdout);
        }
    }
}

/// The names that GitHub and mdBook give a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        title.chars().filter(|&letter| letter.is_alphanumeric() || "-_".contains(letter)).collect()
    };
    let parts = parts(page);
    let lines = parts.iter().step_by(2).flat_map(|prose| prose.lines());
    lines.filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_leads_somewhere_and_every_page_is_in_the_book() {
    let contents = std::fs::read_to_string("docs/SUMMARY.md").unwrap();
    let mut faults = Vec::new();
    for page in pages() {
        let prose: String = parts(&page).into_iter().step_by(2).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("https:")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = || anchor.is_empty() || anchors(&target).contains(&anchor.into());
            if !target.exists() || !has_anchor() {
                faults.push(format!("{} links to {link}", page.display()));
            }
        }
        let in_book = page.strip_prefix("docs").ok().filter(|name| !name.ends_with("SUMMARY.md"));
        if in_book
            .is_some_and(|name| !contents.contains(&name.to_string_lossy().replace('\\', "/")))
        {
            faults.push(format!("{} is not in SUMMARY.md", page.display()));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn every_subcommand_has_a_short_help_an_example_and_completions() {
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
        let help = shell.run(&format!("{name} -h")).succeeds().stdout;
        assert!(help.contains("Example") && help.contains(&format!("  ambfunc {name} ")), "{help}");
        let is_flag = |line: &&str| line.starts_with("  -") || line.starts_with("      --");
        assert!(help.lines().filter(is_flag).count() <= 18, "{help}");
        assert!(completions.contains(&format!("ambfunc,{name})")), "{name}");
    }
}
