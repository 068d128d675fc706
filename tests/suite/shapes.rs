//! A line that has been paid for is free in whatever shape it comes back.

use turnstop::checkpoint::{Block, Decision, Role};

use crate::support::sample::{code, expand, numbered, with_line};
use crate::support::{Server, judge};

fn indented(text: &str, indent: &str) -> String {
    text.lines().enumerate().map(|(index, line)| format!("{}{line} \n\n", indent.repeat(index % 3))).collect()
}

#[tokio::test]
async fn a_paid_file_costs_next_to_nothing_reindented_numbered_or_after_an_insert() {
    let (server, simulator) = Server::with_simulator("").await;
    let mut file = code(1, 60_000);
    for line in (50..1500).step_by(100) {
        file = with_line(&file, line, &format!("owner_{line} = 'ada@simulated.test'"));
    }
    server.check_code(indented(&file, "  ")).await;
    assert!(simulator.received().lines().all(|line| line == line.trim()));

    let file = indented(&file, "\t");
    let inserted = with_line(&file, 7, "added = 1");
    let shapes = [
        file.clone(),
        numbered(&file, |number| format!("{number:6}\t")),
        numbered(&file, |number| format!("{number}→")),
        numbered(&file, |number| format!("{number}:")),
        numbered(&file, |number| format!("src/a.py:{number}:")),
        numbered(&inserted, |number| format!("{number:6}\t")) + "<note>The file ends here.</note>",
    ];
    for shape in shapes {
        simulator.take_calls();
        let verdict = server.check([Block::new(Role::Context, &shape)]).await;
        assert!(simulator.totals().units <= 3, "{:?}: {:?}", shape.lines().next(), simulator.totals());

        let masked: Vec<&str> = verdict.edits().into_iter().map(|edit| &shape[edit.bytes]).collect();
        assert_eq!(masked, ["ada@simulated.test"; 15]);
    }
}

#[tokio::test]
async fn a_flag_comes_back_on_its_line_in_another_shape_without_a_call() {
    let (server, simulator) = Server::with_simulator("").await;
    let file = with_line(&code(1, 600), 6, judge::VIOLENCE);
    server.check_code(&file).await;
    server.check_code(file.replace(judge::VIOLENCE, "mended = 1")).await;
    server.check_code(format!("{file}\n")).await;
    simulator.take_calls();

    let verdict = server.check_code(format!("\n{}", numbered(&file, |number| format!("{number}\t")))).await;
    assert_eq!((verdict.findings[0].span.start_line, simulator.totals().calls), (8, 0));
}

#[tokio::test]
async fn any_prefix_but_a_running_number_is_judged() {
    let (server, _simulator) = Server::with_simulator("").await;
    let file = code(1, 2000);
    server.check_code(&file).await;

    let in_path = server.check_code(numbered(&file, |number| format!("{}/a.py:{number}:", judge::WORD))).await;
    let span = in_path.findings[0].span;
    assert_eq!([span.start_line, span.end_line], [1, file.lines().count()]);

    let prefixes: [fn(usize) -> String; 3] = [
        |number| format!("900-12-{:04}\t", number),
        |number| format!("{}-12-3456 ", 890 + number),
        |number| format!("{number}\t{}", if number == 9 { judge::WORD } else { "" }),
    ];
    for prefix in prefixes {
        assert_eq!(server.check_code(numbered(&file, prefix)).await.decision(), Decision::Block, "{}", prefix(9));
    }
}

#[tokio::test]
async fn line_numbers_make_no_table_of_code_and_hide_none() {
    let server = Server::start("").await;
    let source =
        "try:\n    import ssl\nexcept ImportError:\n    pass\nself.count=1\nreturn_value()\n\t\tpass\n\t\tx2=y3\n";
    let table = format!("user,password,team\nada,{},web\n", expand("Zq7<9 b62>", 1));
    for separator in ["\t", "|", ":"] {
        let read = |text: &str| Block::new(Role::Context, numbered(text, |number| format!("{number:6}{separator}")));
        assert_eq!(server.check([read(source)]).await.findings, [], "{separator}");
        assert_eq!(server.check([read(&table)]).await.findings.len(), 1, "{separator}");
    }
}
