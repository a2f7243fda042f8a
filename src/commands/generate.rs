//! `generate`.

use super::{Outcome, bad_input, emit};
use crate::{
    cli::{Cli, Download, Generate},
    config,
    model::{
        code::Code,
        fact::Fact,
        finding::{Exit, Failure},
        options::Settings,
    },
    output::user_data::Install,
};
use clap::CommandFactory;
use sha2::{Digest, Sha256};

/// EC2's limit, the tightest of the clouds.
const USER_DATA_LIMIT: usize = 16 * 1024;
const IGNITION_SCHEMES: [&str; 5] = ["http", "https", "s3", "gs", "tftp"];

pub fn run(flags: &Settings, what: Generate) -> Outcome {
    let text = match what {
        Generate::Ignition(it) => {
            user_data(flags, &it.download, &IGNITION_SCHEMES, |install| Ok(install.ignition(it.os)))?
        }
        Generate::Butane(it) => user_data(flags, &it.download, &IGNITION_SCHEMES, |install| install.butane(it.os))?,
        Generate::CloudInit(it) => user_data(flags, &it, &["http", "https"], |install| install.cloud_init())?,
        Generate::Man => man_page().map_err(|error| internal("cannot render the man page", error))?,
        Generate::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "kube-nodename", &mut script);
            String::from_utf8_lossy(&script).into_owned()
        }
    };
    emit(&text)
}

fn user_data(
    flags: &Settings,
    download: &Download,
    schemes: &[&str],
    render: impl FnOnce(&Install) -> anyhow::Result<String>,
) -> Result<String, Failure> {
    // This machine's configuration file says nothing about the nodes.
    let mut options = config::resolve(flags, &Fact::Unasked);
    if !options.problems.is_empty() {
        return Err(options.problems.iter().fold(bad_input("the options are invalid"), Failure::because));
    }
    if let Some(key) = options.given.take_literals() {
        let failure = bad_input(format!("this --{key} belongs to one machine, and user data may start many"));
        return Err(failure.hint(format!("run `kube-nodename apply --{key} VALUE` on that machine")));
    }
    let url = reqwest::Url::parse(&download.url).ok().filter(|url| schemes.contains(&url.scheme()) && url.has_host());
    let url =
        url.ok_or_else(|| bad_input(format!("--url must be a URL with one of the schemes {}", schemes.join(", "))))?;
    let sha256 = match &download.sha256 {
        Some(hex) if hex.len() == 64 && hex.chars().all(|c| c.is_ascii_hexdigit()) => hex.to_ascii_lowercase(),
        Some(_) => {
            return Err(bad_input("--sha256 must be 64 hexadecimal digits").hint("take them from `sha256sum FILE`"));
        }
        None => own_hash().map_err(|error| internal("cannot hash this program", error).hint("give --sha256"))?,
    };

    let install = Install { url: url.as_str(), sha256: &sha256, config: config::store("", &options.given) };
    let text = render(&install).map_err(|error| internal("cannot render the user data", error))?;
    if text.len() > USER_DATA_LIMIT {
        let message = format!("the user data would be {} bytes, and EC2 takes {USER_DATA_LIMIT}", text.len());
        return Err(bad_input(message).hint("use a shorter URL"));
    }
    Ok(text)
}

fn own_hash() -> anyhow::Result<String> {
    let binary = std::fs::read(std::env::current_exe()?)?;
    Ok(Sha256::digest(binary).iter().map(|byte| format!("{byte:02x}")).collect())
}

/// One page: the options, then each command with its own.
fn man_page() -> anyhow::Result<String> {
    use clap_mangen::{
        Man,
        roff::{Roff, roman},
    };
    let (command, mut page) = (Cli::command(), Vec::new());
    let man = Man::new(command.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;

    let mut roff = Roff::new();
    roff.control("SH", ["COMMANDS"]);
    let generators = command.find_subcommand("generate").into_iter().flat_map(clap::Command::get_subcommands);
    let commands = command.get_subcommands().filter(|it| !it.has_subcommands()).map(|it| ("", it));
    for (parent, sub) in commands.chain(generators.map(|it| ("generate ", it))) {
        let help = sub.clone().disable_help_flag(true).help_template("{about}\n{positionals}{options}").render_help();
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

fn internal(message: &str, error: anyhow::Error) -> Failure {
    Failure::new(Exit::Other, Code::WriteFailed, message).because(error).hint("report this as a bug")
}
