package lab

import (
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// demoImage stands for this machine's shell, so that the tour's chart has a process that can crash.
const demoImage = "hubward-demo-shell"

// engineName is the second program of the spoke's image. It runs the Jobs of an upgrade.
const engineName = "hubward-engine"

// AddVersion has the pods whose image has that tag run the binaries in bin, so
// that a `helm upgrade` can replace one version of Hubward with another. Pods
// with any other tag run the lab's own.
func (l *Lab) AddVersion(tag, bin string) { l.versions.Store(tag, bin) }

// program returns the binary that runs in a container's place, or "" if the
// container is neither Hubward's nor the demo's.
func (l *Lab) program(container corev1.Container) string {
	if container.Image == demoImage {
		return "/bin/sh"
	}
	if len(container.Command) == 0 || !slices.Contains([]string{"/" + hubName, "/" + spokeName, "/" + engineName, "/" + agentName}, container.Command[0]) {
		return ""
	}
	tag := container.Image[strings.LastIndex(container.Image, ":")+1:]
	if bin, found := l.versions.Load(tag); found {
		return filepath.Join(bin.(string), container.Command[0])
	}
	return l.Binary(container.Command[0])
}
