//! Tables of measurements, as people save them.

use super::{json, numbers, text};
use crate::support::{Folder, assert_close};

tests!(Folder:
    each_row_is_like_a_point,
    other_spellings_give_the_same_values,
    a_bad_or_ambiguous_row_is_named_by_its_line,
    other_columns_stay_text,
    the_output_follows_the_rules_for_files,
);

const CLEAN: &str = "name,n_on,n_off,alpha\nCrab,1234,5000.5,0.2\n\"a, b\",5,0,0.125\n";
const KEYS: [&str; 8] = ["z_bi", "z_pl", "z_n", "z_sb", "excess", "err_lo", "err_hi", "upper_limit"];

fn values(folder: &Folder, table: &[u8]) -> Vec<f64> {
    folder.put("table.csv", table);
    json(folder, "point --table table.csv")["rows"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|row| numbers(row, KEYS))
        .collect()
}

fn each_row_is_like_a_point(folder: &Folder) {
    let points = ["--on 1234 --off 5000.5 --alpha 0.2", "--on 5 --off 0 --alpha 0.125"]
        .map(|row| numbers(&json(folder, &format!("point {row}")), KEYS));
    assert_close(&values(folder, CLEAN.as_bytes()), points.as_flattened(), 1e-5);

    let written = text(folder, "point --table table.csv --recipes z_bi,z_sb");
    let lines: Vec<_> = written.lines().collect();
    assert_eq!(lines[0], "name,n_on,n_off,alpha,z_bi,p_bi,z_sb,excess,err_lo,err_hi,upper_limit");
    // 9 to the power of -5, and then an undefined value.
    assert!(
        lines[2].starts_with("\"a, b\",5,0,0.125,4.1") && lines[2].contains(",1.69e-5,,5.0,"),
        "{written}"
    );
}

fn other_spellings_give_the_same_values(folder: &Folder) {
    let clean = values(folder, CLEAN.as_bytes());
    let utf16: Vec<u8> =
        format!("\u{feff}{}", CLEAN.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let others = [
        "\u{feff}N_ON;N off;Alpha;\r\n1234;5000,5;0,2;\r\n;;;\r\n\r\n5;0;0,125;\r\n",
        "Runs with n_on, n_off and alpha\nExported today,,\n\ntau\tNoff\tNon (counts)\n5\t5000.5\t1234\n8\t 0 \t5",
        "on,off,alpha,tau\r\"1,234\",\"5,000.5\",0.2,5\r# a comment\ron,off,alpha,tau\r5,0,0.125,8\r",
        "# n_on n_off alpha\n# mirror \"B moved\n1234 5000,5 0,2\n5 0 0,125\n",
        "run,n_on,background,alpha\n#1,1234,1000.1,.2\n# old,1,1,1\n#2,5,0,.125\n",
        "n_on,n_off,alpha,background,background_error,background (Hz)\n1234,5000.5,0.2,1000,14,3\n5,0,0.125,0,,3\n",
        "sep=;\nn_on;n_off;α\n1.234;5\u{a0}000,5;2,0E-1\n5;0;0,125\n",
        "# %ECSV 1.0\nn_on   n_off  alpha\n1234  5000.5  0.2\n   5       0  0.125\n",
    ];
    for table in others.map(str::as_bytes).into_iter().chain([&utf16[..]]) {
        assert_close(&values(folder, table), &clean, 0.0);
    }
    let estimate = format!("n_on,background,background_error\n1234,1000.1,{}\n", 0.2 * 5000.5_f64.sqrt());
    assert_close(&values(folder, estimate.as_bytes()), &clean[..8], 1e-6);
}

fn a_bad_or_ambiguous_row_is_named_by_its_line(folder: &Folder) {
    for (table, words) in [
        (&b"title\n\nn_on,n_off,alpha\n1,2,0.2\n\n1,x,0.2\n"[..], ["line 6", "n_off: 'x'"]),
        (b"n_on,n_off,alpha\r\n1,2,0.2\r\n1,,0.2\r\n", ["line 3", "empty"]),
        (b"n_on,n_off,alpha\r1,2,0.2\r-1,2,0.2\r", ["line 3", "n_on must be"]),
        (b"n_on,n_off,alpha\n1,2,0,2\n", ["line 2", "4 cells"]),
        (b"name,n_on,n_off,alpha,note\n1,2,3,4\n", ["line 2", "4 cells"]),
        (b"n_on;n_off;tau\n1.234;2;5\n", ["line 2", "1.234 may have"]),
        (b"n_on\tn_off\ttau\n1,234\t2\t5\n", ["line 2", "1,234 may have"]),
        (b"n_on,n_off,alpha,tau\n1,2,0.2,0.2\n", ["line 2", "keep one"]),
        (b"n_on,N_ON,n_off,alpha\n1,1,2,0.2\n", ["line 1", "several columns"]),
        (b"n_on,n_off,1/alpha\n1,2,5\n", ["line 1", "no column alpha or tau"]),
        (b"name,n_on,n_off,alpha\nG\xf6ttingen,1,2,0.2\n", ["line 2", "UTF-8"]),
        (b"run,n_on,n_off,tau\na,1,2,5\nb,1,2,4\nTotal,2,4,9\n", ["line 4", "adds up"]),
        (b"n_on,n_off,alpha,note\n1,2,0.2,\"bad seeing\n1,2,0.2,ok\n", ["line 2", "a quote opens"]),
        (b"n_on,n_off,alpha\n1,2,0.2\n#N/A,2,0.2\n", ["line 3", "'#N/A'"]),
        (b"n_on n_off alpha\n1 x 0.2\nn_on n_off alpha\n3 4 0.2\n", ["line 2", "'x'"]),
        (b"n_on,n_off\n1,2\nn_on,n_off,alpha\n3,4,0.2\n", ["line 1", "no column alpha"]),
        (b"n_on,n_off,alpha (%)\n1,2,20\n", ["line 1", "unscaled"]),
        (b"n_on,background,background_error (rel)\n1200,1000,0.05\n", ["line 1", "(rel)"]),
        (b"n_on,background,background_error [%],alpha\n1200,1000,5,0.2\n", ["line 1", "[%]"]),
        (b"n_on,n_off [Hz],alpha\n1,2,0.2\n", ["line 1", "[Hz]"]),
        (
            b"n_on,n_off,alpha,background,background_error\n130,505,0.2,101,30\n",
            ["line 2", "background_error is 30"],
        ),
        (b"n_on,n_off,alpha,background\n130,505,0.2,90\n", ["line 2", "background is 90"]),
        (b"n_on,tau,background,background_error\n130,5,101,30\n", ["line 2", "tau is 5"]),
        (b"n_on,n_off,tau,note\n1,2,2,5,\n", ["line 2", "5 cells"]),
        (b"n_on\tn_off\ttau\n1.234\t2\t5\n", ["line 2", "1.234 may have"]),
        (b"1,2,0.2\n", ["no line names", "n_on"]),
    ] {
        folder.put("table.csv", table);
        folder.refuse("point --table table.csv", &["table.csv", words[0], words[1]]);
    }
}

fn other_columns_stay_text(folder: &Folder) {
    folder.put("table.csv", b"run,dec,note,z_bi,n_on,n_off,tau\n007,-05:23:11,=1+1,old,4,5,5\n");
    let written = text(folder, "point --table table.csv --recipes z_bi");
    assert!(
        written.starts_with("run,dec,note,z_bi_input,n_on,n_off,tau,z_bi,")
            && written.contains("\n007,-05:23:11,'=1+1,old,4,"),
        "{written}"
    );
    assert_eq!(json(folder, "point --table table.csv")["rows"][0]["run"], "007");
}

fn the_output_follows_the_rules_for_files(folder: &Folder) {
    let rows: String = (0..5000).map(|row| format!("{row},7,1\n")).collect();
    folder.put("table.csv", format!("n_on,n_off,alpha\n{rows}").as_bytes());
    assert_eq!(text(folder, "point --table table.csv --recipes z_pl -o out.tsv"), "");
    let written = String::from_utf8(folder.get("out.tsv")).unwrap();
    assert!(
        written
            .lines()
            .skip(1)
            .map(|line| line.split('\t').next().unwrap().parse::<usize>().unwrap())
            .eq(0..5000)
    );
    folder.refuse("point --table table.csv -o out.tsv", &["--overwrite"]);
    folder.refuse("point --table table.csv -o table.csv --overwrite", &["replace an input"]);
}
