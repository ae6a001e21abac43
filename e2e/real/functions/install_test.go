//go:build real && linux

package functions_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// pulsarVersion is of the line that the default runner images have. testdata has the
// Python requirements of each major version.
var pulsarVersion = cmp.Or(os.Getenv("HUBWARD_PULSAR_VERSION"), "4.0.8")

// Pulsar's own distribution from Maven Central, and its Python client from PyPI.
var (
	tools, _   = filepath.Abs("../../../.tools/pulsar-" + pulsarVersion)
	pulsarHome = filepath.Join(tools, "apache-pulsar-"+pulsarVersion)
	venv       = filepath.Join(tools, "venv")
)

// install fetches them once. It needs the network, which the sandbox lacks.
func install() error {
	for _, program := range []string{"bwrap", "java", "javac", "jar", "mvn", "python3", "tar", "wget"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%w: apt-get install bubblewrap default-jdk-headless maven python3-venv wget", err)
		}
	}
	done := filepath.Join(tools, "installed")
	if _, err := os.Stat(done); err == nil {
		return nil
	}
	archive := filepath.Join(tools, "pulsar-server-distribution-"+pulsarVersion+"-bin.tar.gz")
	for _, step := range [][]string{
		{
			"mvn", "--batch-mode", "--quiet", "org.apache.maven.plugins:maven-dependency-plugin:2.8:copy", "-DoutputDirectory=" + tools,
			"-Dartifact=org.apache.pulsar:pulsar-server-distribution:" + pulsarVersion + ":tar.gz:bin",
		},
		{"tar", "-xf", archive, "-C", tools},
		{"rm", archive},
		{"python3", "-m", "venv", venv},
		{filepath.Join(venv, "bin", "pip"), "install", "--quiet", "--requirement", "testdata/requirements-" + pulsarVersion[:1] + ".txt"},
	} {
		if _, err := output(step[0], step[1:]...); err != nil {
			return err
		}
	}
	return os.WriteFile(done, nil, 0o644)
}

func output(program string, args ...string) (string, error) {
	out, err := exec.Command(program, args...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w:\n%s", program, strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out)), err
}
