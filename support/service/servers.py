"""Real servers on loopback, to be started, frozen and killed. The benchmark of the service uses them too."""

import getpass
import os
import shutil
import signal
import socket
import ssl
import subprocess
import time
from pathlib import Path

import yaml

REPOSITORY = Path(__file__).parents[2]
WAIT_SECONDS = 30


class MissingProgram(Exception):
    pass


def program(name):
    folders = [os.environ["PATH"], "/usr/sbin", str(REPOSITORY / ".tools/bin")]
    if not (path := shutil.which(name, path=os.pathsep.join(folders))):
        raise MissingProgram(f"{name} is not installed; run scripts/install-services")
    return path


def wait_for(condition, explain=lambda: "", seconds=WAIT_SECONDS):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting\n{explain()}"
        time.sleep(0.02)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def self_signed(folder):
    """A server's TLS for localhost. Its certificate is cert.pem in the folder."""
    make = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost"
    names = "subjectAltName=DNS:localhost"
    subprocess.run([program("openssl"), *make.split(), "-addext", names], cwd=folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    return tls


class Server:
    """It runs in a process group of its own, so that a signal reaches its workers as well."""

    def __init__(self, folder, name, *arguments, port=None, env=None):
        self.port, self.process = port, None
        self._command, self._folder, self._env = [program(name), *map(str, arguments)], folder, env
        self.log = folder / f"{name}-{free_port()}.log"

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command,
                cwd=self._folder,
                env={**os.environ, **(self._env or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        wait_for(self.is_ready, self.log.read_text)
        return self

    def is_ready(self):
        return self.port is None or is_open(self.port)

    def freeze(self):
        os.killpg(self.process.pid, signal.SIGSTOP)

    def thaw(self):
        os.killpg(self.process.pid, signal.SIGCONT)

    def kill(self):
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


class RtspServer(Server):
    """Anybody may publish. With `users`, a mapping to passwords, only they may read."""

    def __init__(self, folder, users=None):
        port = free_port()
        readers = [{"user": user, "pass": password} for user, password in (users or {"any": ""}).items()]
        settings = {
            **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False),
            "rtspAddress": f"127.0.0.1:{port}",
            "rtspTransports": ["tcp"],
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                *({**reader, "permissions": [{"action": "read"}]} for reader in readers),
            ],
            "paths": {"all_others": {}},
        }
        (folder / "mediamtx.yml").write_text(yaml.safe_dump(settings))
        super().__init__(folder, "mediamtx", "mediamtx.yml", port=port)

    def url(self, path, login=""):
        return f"rtsp://{login}127.0.0.1:{self.port}/{path}"


class Camera(Server):
    """FFmpeg, publishing `sound` over and over."""

    def __init__(self, server, path, sound=None, codec=("-c:a", "aac", "-ar", "16000"), video=False):
        inputs = ["-re", "-stream_loop", "-1", "-i", sound] if sound else []
        if video:
            inputs += ["-re", "-f", "lavfi", "-i", "testsrc=size=64x64:rate=5", "-c:v", "libx264", "-g", "5"]
            inputs += ["-preset", "ultrafast", "-tune", "zerolatency"]
        output = [*codec, "-f", "rtsp", "-rtsp_transport", "tcp", server.url(path)]
        super().__init__(server.log.parent, "ffmpeg", "-v", "error", *inputs, *output)
        self._times_published = lambda: server.log.read_text().count(f"is publishing to path '{path}'")

    def start(self):
        self._before = self._times_published()
        return super().start()

    def is_ready(self):
        return self._times_published() > self._before


def broker(folder, password_file=None):
    port = free_port()
    access = f"password_file {password_file}" if password_file else "allow_anonymous true"
    (folder / "mosquitto.conf").write_text(f"listener {port} 127.0.0.1\nuser {getpass.getuser()}\n{access}\n")
    return Server(folder, "mosquitto", "-c", "mosquitto.conf", port=port)


class SoundServer(Server):
    """PulseAudio, with a microphone that hears what `play` plays. A program finds it through `client_env`."""

    def __init__(self, folder):
        self.client_env = {"PULSE_SERVER": f"unix:{folder}/pulse-socket"}
        super().__init__(
            folder,
            "pulseaudio",
            *("-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm"),
            *("-L", "module-null-sink sink_name=room rate=48000 norewinds=1"),
            *("-L", f"module-native-protocol-unix socket={folder}/pulse-socket auth-anonymous=1"),
            env={"HOME": str(folder), "XDG_RUNTIME_DIR": str(folder)},
        )

    def is_ready(self):
        command = [program("pactl"), "set-default-source", "room.monitor"]
        return subprocess.run(command, env=self.client_env, capture_output=True).returncode == 0

    def play(self, sound):
        return Server(self._folder, "paplay", "--device=room", sound, env=self.client_env)
