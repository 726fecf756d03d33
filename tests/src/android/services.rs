//! The services that a stream can open: the shell, and the commands that stream for as long as it is open.

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tempfile::TempDir;
use tokio::io::{self, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::net::UnixStream;
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use super::{Shared, commands, h264, reverse, u2, uiautomator2};

const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const EXIT: u8 = 3;

fn find_program(program: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let found = std::env::split_paths(&path)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{program} is not installed; run scripts/setup"))
}

/// A folder that holds the one real program of the device: Android's own `grep`.
pub fn toolbox() -> TempDir {
    // A missing shell should fail the test here, and not later on a background thread.
    find_program("mksh");
    let folder = TempDir::new().unwrap();
    std::os::unix::fs::symlink(find_program("toybox"), folder.path().join("grep")).unwrap();
    folder
}

/// `None` if the device refuses the service.
pub fn open(
    name: &str,
    stream: DuplexStream,
    shared: &Arc<Shared>,
) -> Option<BoxFuture<'static, ()>> {
    let (service, command) = name.split_once(':')?;
    let shared = Arc::clone(shared);
    shared.with(|phone| phone.round_trips += 1);
    let is_framed = match service {
        "tcp" if command == "6790" && shared.peek(|phone| phone.server_is_running) => {
            return Some(uiautomator2::serve_on_device(stream, shared).boxed());
        }
        "reverse" => {
            let answer = shared.with(|phone| reverse::answer(phone, command));
            let mut stream = stream;
            return Some(async move { drop(stream.write_all(answer.as_bytes()).await) }.boxed());
        }
        "tcp" if command == "9008" && shared.peek(|phone| phone.u2_is_running) => {
            return Some(u2::serve(stream, shared).map(drop).boxed());
        }
        "sync" => return Some(receive_file(stream, shared).map(drop).boxed()),
        "exec" => false,
        _ if service.starts_with("shell,v2") => true,
        _ => return None,
    };
    let shell = Shell {
        stream,
        is_framed,
        shared,
    };
    Some(shell.run(command.to_owned()).map(drop).boxed())
}

/// The part of the sync service that takes one file.
async fn receive_file(mut stream: DuplexStream, shared: Arc<Shared>) -> io::Result<()> {
    let mut path = String::new();
    let mut content = Vec::new();
    loop {
        let id = stream.read_u32().await?.to_be_bytes();
        let length = stream.read_u32_le().await? as usize;
        match &id {
            b"SEND" | b"DATA" if length <= 64 << 10 => {
                let mut data = vec![0; length];
                stream.read_exact(&mut data).await?;
                match String::from_utf8_lossy(&data).rsplit_once(',') {
                    Some((name, _mode)) if &id == b"SEND" => path = name.to_owned(),
                    _ => content.extend(&data),
                }
            }
            b"DONE" => {
                let text = String::from_utf8_lossy(&content).into_owned();
                shared.with(|phone| {
                    phone.record_call(format!("push {path} {}", content.len()));
                    phone.files.insert(path.clone(), text);
                });
                stream.write_all(b"OKAY\0\0\0\0").await?;
            }
            _ => return Ok(()),
        }
    }
}

struct Shell {
    stream: DuplexStream,
    /// Whether output goes in the packets of the shell v2 protocol, or raw.
    is_framed: bool,
    shared: Arc<Shared>,
}

impl Shell {
    async fn run(mut self, command: String) -> io::Result<()> {
        let (own_end, shell_end) = UnixStream::pair()?;
        let shell_end = shell_end.into_std()?;
        shell_end.set_nonblocking(false)?;
        let folder = self.shared.folder.path();
        let mut shell = Command::new(find_program("mksh"));
        shell
            .args(["-r", "-c", include_str!("prelude.sh"), "sh", &command])
            .current_dir(folder);
        shell
            .env_clear()
            .env("PATH", folder)
            .env("PROGRAMS", commands::PROGRAMS)
            .kill_on_drop(true);
        let running = shell
            .stdin(OwnedFd::from(shell_end))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        drop(shell);
        let (output, served) = tokio::join!(
            running.wait_with_output(),
            self.serve_commands(BufReader::new(own_end))
        );
        let output = served.and(output)?;
        self.send(STDOUT, &output.stdout).await?;
        self.send(STDERR, &output.stderr).await?;
        self.send(EXIT, &[output.status.code().unwrap_or(137) as u8])
            .await
    }

    /// Runs the commands that `prelude.sh` forwards. Each is a count and then that many words, all ended by a zero byte.
    async fn serve_commands(&mut self, mut socket: BufReader<UnixStream>) -> io::Result<()> {
        let mut words: Vec<String> = Vec::new();
        loop {
            let mut word = Vec::new();
            if socket.read_until(0, &mut word).await? == 0 {
                return Ok(());
            }
            words.push(String::from_utf8_lossy(&word[..word.len() - 1]).into_owned());
            if words[0].parse() == Ok(words.len() - 1) {
                let words = std::mem::take(&mut words);
                let (code, text) = self
                    .execute(&words[1..].iter().map(String::as_str).collect::<Vec<_>>())
                    .await?;
                socket
                    .write_all(format!("{code} {}\n{text}", text.len()).as_bytes())
                    .await?;
            }
        }
    }

    /// Streamed and binary output goes straight to the host, and not through the shell.
    async fn execute(&mut self, words: &[&str]) -> io::Result<commands::Answer> {
        self.shared.with(|phone| phone.record_call(words.join(" ")));
        match words {
            ["logcat", "-v", "threadtime", "-T", "1"] => self.follow_log().await?,
            ["screenrecord", "--output-format=h264", .., "-"]
                if !self.shared.peek(|phone| phone.faults.cannot_record) =>
            {
                let limit = self.shared.peek(|phone| phone.recording_limit);
                timeout(limit, self.record()).await.unwrap_or(Ok(()))?;
            }
            ["screencap", "-p"] if !self.shared.peek(|phone| phone.faults.secure_window) => {
                let png = self.shared.peek(|phone| phone.screen().png());
                self.send(STDOUT, &png).await?;
            }
            ["cmd", "package", "install", .., "-S", size] => {
                let mut apk = vec![0; size.parse().unwrap()];
                self.stream.read_exact(&mut apk).await?;
                return Ok(self.shared.with(|phone| commands::install(phone, &apk)));
            }
            [
                "app_process",
                class_path,
                "/",
                "com.wetest.uia2.Main",
                "-p",
                "9008",
            ] => match u2::Process::start(&self.shared, class_path) {
                Ok(_process) => self.shared.until(|phone| !phone.u2_is_running).await,
                Err(output) => return Ok((1, output)),
            },
            ["am", "instrument", "-w", .., runner] if runner.starts_with(uiautomator2::PACKAGE) => {
                self.shared
                    .with(|phone| phone.server_is_running = phone.has_server());
                self.shared.until(|phone| !phone.server_is_running).await;
                return Ok((
                    0,
                    "INSTRUMENTATION_RESULT: shortMsg=Process crashed.\n".into(),
                ));
            }
            _ => {
                if let ["uiautomator", ..] = words {
                    sleep(self.shared.peek(|phone| phone.read_time)).await;
                }
                return Ok(self.shared.with(|phone| commands::run(phone, words)));
            }
        }
        Ok((0, String::new()))
    }

    async fn follow_log(&mut self) -> io::Result<()> {
        let mut sent = self.shared.peek(|phone| phone.log.len() - 1);
        self.send(STDOUT, b"--------- beginning of main\n").await?;
        while !self.shared.peek(|phone| phone.faults.logcat_ended) {
            let lines = self.shared.peek(|phone| phone.log[sent..].to_vec());
            sent += lines.len();
            self.send(STDOUT, lines.concat().as_bytes()).await?;
            self.shared
                .until(|phone| phone.log.len() > sent || phone.faults.logcat_ended)
                .await;
        }
        Ok(())
    }

    /// A picture for each change, and none while the screen is still.
    async fn record(&mut self) -> io::Result<()> {
        let mut bytes = h264::parameter_sets();
        for number in 0.. {
            let screen = self.shared.peek(|phone| phone.screen());
            bytes.extend(h264::picture(number, screen.size, screen.painter()));
            self.send(STDOUT, &std::mem::take(&mut bytes)).await?;
            self.shared.until(|phone| phone.screen() != screen).await;
        }
        Ok(())
    }

    async fn send(&mut self, id: u8, bytes: &[u8]) -> io::Result<()> {
        if self.is_framed {
            let length = (bytes.len() as u32).to_le_bytes();
            let packet = [&[id][..], &length, bytes].concat();
            self.stream.write_all(&packet).await
        } else if id == EXIT {
            // A raw stream has no way to carry an exit code.
            Ok(())
        } else {
            self.stream.write_all(bytes).await
        }
    }
}
