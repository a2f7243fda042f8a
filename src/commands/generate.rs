//! `generate`.

use super::streams::{Outcome, bad_input, emit};
use crate::{
    cli::{Cli, Download, Generate},
    commands::run::Run,
    installer,
    model::{Code, Problem},
    options::file,
    output::user_data::{Binary, Install},
};
use clap::CommandFactory;
use sha2::{Digest, Sha256};

/// EC2's limit, the tightest of the clouds.
const USER_DATA_LIMIT: usize = 16 * 1024;
const IGNITION_SCHEMES: [&str; 5] = ["http", "https", "s3", "gs", "tftp"];
const CLOUD_INIT_SCHEMES: [&str; 2] = ["http", "https"];

pub fn run(run: &Run, what: Generate) -> Outcome {
    let for_ignition = |download| install(run, download, &IGNITION_SCHEMES);
    let text = match what {
        Generate::Ignition(it) => within_limit(Ok(for_ignition(&it.download)?.ignition(it.os)))?,
        Generate::Butane(it) => within_limit(for_ignition(&it.download)?.butane(it.os))?,
        Generate::CloudInit { download, arm64_url, arm64_sha256 } => {
            let arm64 = arm64_url.map(|url| {
                binary(&Download { url, sha256: arm64_sha256 }, &CLOUD_INIT_SCHEMES, "--arm64-")
            });
            let install = install(run, &download, &CLOUD_INIT_SCHEMES)?;
            within_limit(Install { arm64: arm64.transpose()?, ..install }.cloud_init())?
        }
        Generate::Man => {
            man_page().map_err(|error| internal("cannot render the man page", error))?
        }
        Generate::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "kube-nodename", &mut script);
            String::from_utf8_lossy(&script).into_owned()
        }
    };
    emit(&text)
}

fn install(run: &Run, download: &Download, schemes: &[&str]) -> Result<Install, Problem> {
    // This machine's configuration file says nothing about the nodes, and neither does this build.
    let mut given = run.valid_given()?;
    if let Some(key) = given.take_literals() {
        let failure =
            bad_input(format!("this --{key} belongs to one machine, and user data may start many"));
        return Err(
            failure.hint(format!("run `kube-nodename apply --{key} VALUE` on that machine"))
        );
    }
    let installer = installer::get(given.named_installer().unwrap_or_default());
    let usual_units = || installer.units.iter().map(|unit| unit.to_string()).collect();
    Ok(Install {
        binary: binary(download, schemes, "--")?,
        arm64: None,
        installer,
        units: given.unit.clone().map_or_else(usual_units, |unit| vec![unit]),
        config: file::store("", given.storable(None)),
    })
}

/// `prefix` is what the two flags start with.
fn binary(download: &Download, schemes: &[&str], prefix: &str) -> Result<Binary, Problem> {
    let url = reqwest::Url::parse(&download.url)
        .ok()
        .filter(|url| schemes.contains(&url.scheme()) && url.has_host());
    let url = url.ok_or_else(|| {
        bad_input(format!(
            "{prefix}url must be a URL with one of the schemes {}",
            schemes.join(", ")
        ))
    })?;
    let sha256 = match &download.sha256 {
        Some(hex) if hex.len() == 64 && hex.chars().all(|c| c.is_ascii_hexdigit()) => {
            hex.to_ascii_lowercase()
        }
        Some(_) => {
            let failure = bad_input(format!("{prefix}sha256 must be 64 hexadecimal digits"));
            return Err(failure.hint("take them from `sha256sum FILE`"));
        }
        None => own_hash()
            .map_err(|error| internal("cannot hash this program", error).hint("give --sha256"))?,
    };
    Ok(Binary { url: url.into(), sha256 })
}

fn within_limit(rendered: anyhow::Result<String>) -> Result<String, Problem> {
    let text = rendered.map_err(|error| internal("cannot render the user data", error))?;
    if text.len() > USER_DATA_LIMIT {
        let message =
            format!("the user data would be {} bytes, and EC2 takes {USER_DATA_LIMIT}", text.len());
        return Err(bad_input(message).hint("use a shorter --url"));
    }
    Ok(text)
}

fn own_hash() -> anyhow::Result<String> {
    let binary = std::fs::read(std::env::current_exe()?)?;
    Ok(hex::encode(Sha256::digest(binary)))
}

/// One page: the options, then each command with its own.
fn man_page() -> anyhow::Result<String> {
    use clap_mangen::{
        Man,
        roff::{Roff, roman},
    };
    let command = Cli::command();
    let mut page = Vec::new();
    let man = Man::new(command.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;

    let mut roff = Roff::new();
    roff.control("SH", ["COMMANDS"]);
    let generators =
        command.find_subcommand("generate").into_iter().flat_map(clap::Command::get_subcommands);
    let commands = command.get_subcommands().filter(|it| !it.has_subcommands()).map(|it| ("", it));
    for (parent, sub) in commands.chain(generators.map(|it| ("generate ", it))) {
        let help = sub
            .clone()
            .disable_help_flag(true)
            .help_template("{about}\n{positionals}{options}{after-help}")
            .render_help();
        roff.control("SS", [format!("{parent}{}", sub.get_name()).as_str()]);
        for line in help.to_string().lines() {
            roff.text([roman(line.trim())]).control("br", []);
        }
    }
    page.extend(roff.to_roff().bytes());

    man.render_options_section(&mut page)?;
    man.render_extra_section(&mut page)?;
    Ok(String::from_utf8(page)?.replace(".SH EXTRA", ".SH \"CONFIGURATION AND EXIT STATUS\""))
}

fn internal(message: &str, error: anyhow::Error) -> Problem {
    Problem::of(Code::WriteFailed, message).because(error).hint("report this as a bug")
}
