// Package settings reads what a cluster's owner chose in the spoke chart. The
// choices lie in a ConfigMap and not in flags, since one process may serve many
// clusters, each with an owner of its own.
package settings

import (
	"errors"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
)

// Key is the ConfigMap's key that holds the settings.
const Key = "config.yaml"

// Settings mirror the chart's values, which documents and validates them.
type Settings struct {
	ClusterName string    `json:"clusterName"`
	TokenSecret string    `json:"tokenSecret"`
	Hub         Hub       `json:"hub"`
	Accept      Accept    `json:"accept"`
	NodeAgent   NodeAgent `json:"nodeAgent"`

	Access          Access          `json:"access"`
	Bundles         Bundles         `json:"bundles"`
	Discovery       Discovery       `json:"discovery"`
	Functions       Functions       `json:"functions"`
	Prometheus      Prometheus      `json:"prometheus"`
	Recommendations Recommendations `json:"recommendations"`
	Upgrades        Upgrades        `json:"upgrades"`

	// Left is no value of the chart: see Read. Whoever serves the cluster must then
	// ignore Hub.
	Left bool `json:"left"`
}

// Hub is where to dial. With no address, the cluster stands alone.
type Hub struct {
	Address    string `json:"address"`
	CAPin      string `json:"caPin"`
	ServerName string `json:"serverName"`
}

// Accept is what the hub may fill, as lists of patterns in which "*" stands
// for any run of characters.
type Accept struct {
	Kinds             []string `json:"kinds"`
	Namespaces        []string `json:"namespaces"`
	ExcludeNamespaces []string `json:"excludeNamespaces"`

	// LocalReferences are each a name, or a namespace, a slash and a name.
	LocalReferences []string `json:"localReferences"`
}

// Access says whether the hub's users may reach this cluster's API server.
type Access struct {
	Enabled bool `json:"enabled"`
}

// NodeAgent is how the node agent runs.
type NodeAgent struct {
	Image                  string                        `json:"image"`
	ImagePullPolicy        corev1.PullPolicy             `json:"imagePullPolicy"`
	ImagePullSecrets       []corev1.LocalObjectReference `json:"imagePullSecrets"`
	Env                    []corev1.EnvVar               `json:"env"`
	Resources              corev1.ResourceRequirements   `json:"resources"`
	StartupTaint           string                        `json:"startupTaint"`
	ManageContainerdConfig bool                          `json:"manageContainerdConfig"`
	AllowProfileCommands   bool                          `json:"allowProfileCommands"`
	Debug                  bool                          `json:"debug"`
}

// Read returns the text to Parse. `hubward leave` has its say in an annotation,
// since Helm or a GitOps tool would put the data back.
func Read(configMap *corev1.ConfigMap) string {
	if configMap.Annotations[spokev1.LeftAnnotation] == "true" {
		return configMap.Data[Key] + "\nleft: true\n"
	}
	return configMap.Data[Key]
}

// Parse refuses a field that it does not know: that may be a restriction which
// a newer chart expects to be honoured.
func Parse(data string) (Settings, error) {
	var s Settings
	if err := yaml.UnmarshalStrict([]byte(data), &s); err != nil {
		return Settings{}, err
	}
	if s.NodeAgent.Image == "" {
		return Settings{}, errors.New("nodeAgent.image is empty")
	}
	for _, pattern := range slices.Concat(s.Accept.Kinds, s.Accept.Namespaces, s.Accept.ExcludeNamespaces, s.Accept.LocalReferences, s.Bundles.Namespaces) {
		if _, err := path.Match(pattern, ""); err != nil {
			return Settings{}, fmt.Errorf("accept or bundles: %q: %w", pattern, err)
		}
	}
	return s, s.Functions.validate()
}

// Check returns an error if the hub may not fill this object.
func (a Accept) Check(key kinds.Key) error {
	switch {
	case !matches(a.Kinds, key.Kind):
		return fmt.Errorf("the cluster's owner does not accept the kind %s; see accept.kinds in its spoke chart", key.Kind)
	case key.Namespace == "":
		return nil
	case !matches(a.Namespaces, key.Namespace):
		return fmt.Errorf("the cluster's owner does not accept the namespace %s; see accept.namespaces in its spoke chart", key.Namespace)
	case matches(a.ExcludeNamespaces, key.Namespace):
		return fmt.Errorf("the cluster's owner excludes the namespace %s; see accept.excludeNamespaces in its spoke chart", key.Namespace)
	}
	return nil
}

// CheckLocalReference returns an error if a delivered object may not use this
// Secret or ConfigMap of the cluster's own.
func (a Accept) CheckLocalReference(kind, namespace, name string) error {
	if matches(a.LocalReferences, name) || matches(a.LocalReferences, namespace+"/"+name) {
		return nil
	}
	return fmt.Errorf("the cluster's owner does not let policies use its %s %s/%s; see accept.localReferences in its spoke chart", kind, namespace, name)
}

func matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // Parse has checked the pattern.
		return matched
	})
}
