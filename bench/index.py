"""Reading a chart repository's index.yaml, small and very large."""

import functools
import hashlib
import http.server
import json
import os
import subprocess
import threading

from rig import Repository, Tenant

# As long as an entry of a large public repository, most of which is annotations.
ENTRY = """\
  - annotations:
      images: |
{images}\
    apiVersion: v2
    created: "2024-01-01T00:00:00Z"
    description: A chart that is listed and never fetched
    digest: {digest}
    name: {name}
    urls:
    - https://charts.example/stable/{name}-1.{number}.0.tgz
    version: 1.{number}.0
"""
IMAGES = "        - name: application\n          image: registry.example/team/application:1.2.3-debian-12-r4\n" * 10
VERSIONS = 200


class Handler(http.server.SimpleHTTPRequestHandler):
    def log_request(self, code="-", size="-"):
        if self.path.endswith("/index.yaml"):
            self.server.statuses.append(int(code))


def write_index(rig, folder, megabytes):
    """A repository with one real chart, after as many other entries as fill the size."""
    source = folder / "bench"
    (source / "templates").mkdir(parents=True)
    (source / "Chart.yaml").write_text("apiVersion: v2\nname: bench\nversion: 1.0.0\n")
    (source / "templates/map.yaml").write_text("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: bench}\n")
    subprocess.run([rig.helm, "package", source, "--destination", folder], check=True, capture_output=True)
    subprocess.run([rig.helm, "repo", "index", folder], check=True, capture_output=True)
    path = folder / "index.yaml"
    head, entries, tail = path.read_text().partition("entries:\n")
    with open(path, "w") as index:
        written, count = index.write(head + entries), 0
        while written < megabytes * 10**6:
            name, number = f"a-{count // VERSIONS}", count % VERSIONS
            digest = hashlib.sha256(str(count).encode()).hexdigest()
            heading = "" if number else f"  {name}:\n"
            written += index.write(heading + ENTRY.format(images=IMAGES, digest=digest, name=name, number=number))
            count += 1
        index.write(tail)
    # croft does not trust a date within the second of the answer.
    os.utime(path, (0, 10**9))


def measure(rig, megabytes):
    """Renders a kustomization that asks for a version that is not there, so that Helm's memory does not hide croft's."""
    root, tenant = rig.folder / next(rig.names), Tenant(rig, Repository(rig, 4))
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=root))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    rig.callback(server.shutdown)
    url, results = f"http://127.0.0.1:{server.server_port}", dict(megabytes=megabytes)
    write_index(rig, root / "small", 0)
    write_index(rig, root / "large", megabytes)
    for step, folder, status in (("small", "small", 200), ("large", "large", 200), ("again", "large", 304)):
        chart = dict(name="bench", repo=f"{url}/{folder}", version="2.0.0")
        (root / "kustomization.yaml").write_text(json.dumps(dict(helmCharts=[chart])))
        server.statuses = []
        rig.settle()
        command = [rig.croft, "render", str(root), f"--set=remotes[0].url={url},git.timeout=10m"]
        results[step] = tenant.time(command, exit_code=1)
        output = (tenant.home / "output").read_text()
        if "its newest is 1.0.0" not in output or server.statuses != [status]:
            raise RuntimeError(f"the {step} index was answered with {server.statuses}, and gave:\n{output}")
    return {"index": results}
