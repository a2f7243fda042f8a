//! The whole job on a simulated EC2 instance whose VPC has a custom DHCP domain. It needs no cloud
//! and no root: the machine is a scratch folder, and metadata and DNS are on loopback.

#[path = "../tests/support/mod.rs"]
mod support;

use std::{env, process::ExitCode};
use support::{
    aws::{Aws, PDN},
    dns,
    machine::{DROP_IN, KUBELET_ENV, Machine, NAME, RECORD},
};

fn main() -> anyhow::Result<ExitCode> {
    // Given arguments, this example is the program itself, so that each step below is a real run.
    if env::args_os().len() > 1 {
        return Ok(kube_nodename::run(env::args_os()));
    }
    let aws = Aws::start();
    let mut machine = Machine::on_aws(&aws);
    machine.set_dhcp_domain(&aws, "corp.example");
    machine.env.insert("KUBE_NODENAME_DNS_SERVER", dns::serve(&[(PDN, [10, 0, 0, 5].into())]));
    let run = |arguments: &[&str]| {
        println!("\n$ kube-nodename {}", arguments.join(" "));
        let status = machine.command(env::current_exe()?, arguments).status()?;
        anyhow::ensure!(status.success(), "that step ended with {status}");
        Ok(())
    };

    println!(
        "# A new EC2 instance with the DHCP domain corp.example, simulated in {}",
        machine.root().display()
    );
    run(&["explain"])?;
    run(&["apply", "--node-ip", "ipv4"])?;

    println!(
        "\n# Later, kubelet starts with another hostname and no metadata service. Its drop-in runs:"
    );
    aws.imds.stop();
    machine.set_hostname("renamed-by-dhcp");
    run(&["pre-start"])?;

    for file in [NAME, RECORD, DROP_IN, KUBELET_ENV] {
        print!("\n$ cat /{file}\n{}", machine.read(file).unwrap_or_default());
    }
    Ok(ExitCode::SUCCESS)
}
