package settings

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podsecurity "k8s.io/pod-security-admission/api"
)

// Functions is what Functions may do on this cluster. Its zero value allows the
// least. The lists hold patterns, as those of Accept do.
type Functions struct {
	Images FunctionImages `json:"images"`

	PodSecurity            podsecurity.Level `json:"podSecurity"`
	ServiceAccounts        []string          `json:"serviceAccounts"`
	PersistentVolumeClaims []string          `json:"persistentVolumeClaims"`
	PodMetadata            []string          `json:"podMetadata"`

	CleanupTimeout metav1.Duration `json:"cleanupTimeout"`
}

// FunctionImages are for the Functions that name no image.
type FunctionImages struct {
	Java   string `json:"java"`
	Python string `json:"python"`
	Golang string `json:"golang"`
}

// Level returns the Pod Security level of Functions and Bundles.
func (f Functions) Level() podsecurity.Level {
	return cmp.Or(f.PodSecurity, podsecurity.LevelRestricted)
}

// AllowsServiceAccount reports whether pods may run as a ServiceAccount.
func (f Functions) AllowsServiceAccount(namespace, name string) bool {
	return matches(f.ServiceAccounts, namespace+"/"+name)
}

// AllowsClaim reports whether pods may mount a PersistentVolumeClaim.
func (f Functions) AllowsClaim(namespace, name string) bool {
	return matches(f.PersistentVolumeClaims, namespace+"/"+name)
}

// AllowsMetadata reports whether pods may have a label or annotation.
func (f Functions) AllowsMetadata(key string) bool { return matches(f.PodMetadata, key) }

func (f Functions) validate() error {
	if _, err := podsecurity.ParseLevel(string(f.PodSecurity)); err != nil && f.PodSecurity != "" {
		return fmt.Errorf("functions.podSecurity: %w", err)
	}
	for _, pattern := range slices.Concat(f.ServiceAccounts, f.PersistentVolumeClaims, f.PodMetadata) {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("functions: %q: %w", pattern, err)
		}
	}
	return nil
}
