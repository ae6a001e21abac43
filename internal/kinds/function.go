package kinds

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/pulsar"
)

var function = row[*hubv1.FunctionPolicy, *spokev1.Function, spokev1.FunctionSpec]{
	namespaced:         true,
	podsReadReferences: true,
	template:           func(p *hubv1.FunctionPolicy) *spokev1.FunctionSpec { return &p.Spec.Template },
	spec:               func(f *spokev1.Function) *spokev1.FunctionSpec { return &f.Spec },
	references: func(s *spokev1.FunctionSpec) (refs []Reference) {
		for _, ref := range FunctionReferences(s) {
			refs = append(refs, ref.Reference)
		}
		return refs
	},
	summary: functionSummary,
}

// FunctionReference is a Reference, and what a function's pods make of it.
type FunctionReference struct {
	Reference

	// Optional objects may be missing.
	Optional bool

	// Unread objects are not read by running pods, which need not restart when
	// one changes.
	Unread bool

	// Keys must be in the object.
	Keys []string
}

// FunctionReferences lists every Secret and ConfigMap that a Function's pods can
// reach. It writes nothing to the spec.
func FunctionReferences(s *spokev1.FunctionSpec) []FunctionReference {
	var c collector
	urls := []string{"brokerServiceURL"}
	if pulsar.NeedsSubscribing(s) {
		urls = append(urls, "webServiceURL")
	}
	c.connection("pulsar", &s.Pulsar, urls...)
	if s.PulsarPackageService != nil {
		c.connection("pulsarPackageService", s.PulsarPackageService, "webServiceURL")
	}
	if auth := s.Pulsar.CleanupAuthConfig; auth != nil && auth.OAuth2Config != nil {
		c.secret("pulsar.cleanupAuthConfig.oauth2Config.keySecretName", &auth.OAuth2Config.KeySecretName, auth.OAuth2Config.KeySecretKey).Unread = true
	}
	for _, name := range slices.Sorted(maps.Keys(s.SecretsMap)) {
		if secret := s.SecretsMap[name]; secret != nil {
			c.secret(fmt.Sprintf("secretsMap[%s].path", name), &secret.Path, secret.Key)
		}
	}
	if s.Java != nil {
		c.log("java", s.Java.Log)
	}
	if s.Python != nil {
		c.log("python", s.Python.Log)
	}
	if s.Input != nil {
		for _, topic := range slices.Sorted(maps.Keys(s.Input.SourceSpecs)) {
			c.crypto(fmt.Sprintf("input.sourceSpecs[%s]", topic), s.Input.SourceSpecs[topic].CryptoConfig)
		}
	}
	if s.Output != nil && s.Output.ProducerConf != nil {
		c.crypto("output.producerConf", s.Output.ProducerConf.CryptoConfig)
	}
	c.pod(&s.Pod)
	return c
}

type collector []FunctionReference

// add returns the new item, which is valid until the next.
func (c *collector) add(kind spokev1.ReferenceKind, field string, name *string, keys []string) *FunctionReference {
	*c = append(*c, FunctionReference{Reference: Reference{Kind: kind, Field: field, Name: name}, Keys: keys})
	return &(*c)[len(*c)-1]
}

func (c *collector) secret(field string, name *string, keys ...string) *FunctionReference {
	return c.add(spokev1.SecretReference, field, name, keys)
}

func (c *collector) configMap(field string, name *string, keys ...string) *FunctionReference {
	return c.add(spokev1.ConfigMapReference, field, name, keys)
}

func (c *collector) connection(path string, p *spokev1.PulsarConnection, urlKeys ...string) {
	c.configMap(path+".pulsarConfig", &p.PulsarConfig, urlKeys...)
	switch auth := p.AuthConfig; {
	case auth == nil && p.AuthSecret != "":
		c.secret(path+".authSecret", &p.AuthSecret, "clientAuthenticationPlugin", "clientAuthenticationParameters")
	case auth != nil && auth.OAuth2Config != nil:
		c.secret(path+".authConfig.oauth2Config.keySecretName", &auth.OAuth2Config.KeySecretName, auth.OAuth2Config.KeySecretKey)
	}
	switch tls := p.TLSConfig; {
	case tls == nil && p.TLSSecret != "":
		c.secret(path+".tlsSecret", &p.TLSSecret)
	case tls != nil && tls.Enabled && tls.CertSecretName != "":
		c.secret(path+".tlsConfig.certSecretName", &tls.CertSecretName, tls.CertSecretKey)
	}
}

func (c *collector) log(path string, log spokev1.RuntimeLog) {
	if log.LogConfig != nil {
		c.configMap(path+".log.logConfig.name", &log.LogConfig.Name, log.LogConfig.Key)
	}
}

func (c *collector) crypto(path string, crypto *spokev1.CryptoConfig) {
	if crypto == nil {
		return
	}
	for i := range crypto.CryptoSecrets {
		secret := &crypto.CryptoSecrets[i]
		c.secret(fmt.Sprintf("%s.cryptoConfig.cryptoSecrets[%d].secretName", path, i), &secret.SecretName, secret.SecretKey)
	}
}

func (c *collector) pod(pod *spokev1.FunctionPod) {
	for i := range pod.ImagePullSecrets {
		ref := c.secret(fmt.Sprintf("pod.imagePullSecrets[%d]", i), &pod.ImagePullSecrets[i].Name)
		ref.Optional, ref.Unread = true, true
	}
	for _, volume := range pod.Volumes {
		path := fmt.Sprintf("pod.volumes[%s]", volume.Name)
		if s := volume.Secret; s != nil {
			c.secret(path+".secret", &s.SecretName, itemKeys(s.Items)...).Optional = ptr.Deref(s.Optional, false)
		}
		if m := volume.ConfigMap; m != nil {
			c.configMap(path+".configMap", &m.Name, itemKeys(m.Items)...).Optional = ptr.Deref(m.Optional, false)
		}
	}
	c.environment("pod", pod.Env, nil)
	for _, container := range pod.InitContainers {
		c.environment(fmt.Sprintf("pod.initContainers[%s]", container.Name), container.Env, container.EnvFrom)
	}
	for _, container := range pod.Sidecars {
		c.environment(fmt.Sprintf("pod.sidecars[%s]", container.Name), container.Env, container.EnvFrom)
	}
}

func (c *collector) environment(path string, env []corev1.EnvVar, sources []corev1.EnvFromSource) {
	for _, variable := range env {
		from, field := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{}), fmt.Sprintf("%s.env[%s]", path, variable.Name)
		if s := from.SecretKeyRef; s != nil {
			c.secret(field, &s.Name, s.Key).Optional = ptr.Deref(s.Optional, false)
		}
		if m := from.ConfigMapKeyRef; m != nil {
			c.configMap(field, &m.Name, m.Key).Optional = ptr.Deref(m.Optional, false)
		}
	}
	for i, source := range sources {
		field := fmt.Sprintf("%s.envFrom[%d]", path, i)
		if s := source.SecretRef; s != nil {
			c.secret(field, &s.Name).Optional = ptr.Deref(s.Optional, false)
		}
		if m := source.ConfigMapRef; m != nil {
			c.configMap(field, &m.Name).Optional = ptr.Deref(m.Optional, false)
		}
	}
}

func itemKeys(items []corev1.KeyToPath) (keys []string) {
	for _, item := range items {
		keys = append(keys, item.Key)
	}
	return keys
}

// functionSummary has no cause, since delivery takes that from the conditions.
func functionSummary(f *spokev1.Function) Summary {
	return Summary{Replicas: &hubv1.ReplicaCount{Desired: f.Status.DesiredReplicas, Ready: f.Status.ReadyReplicas}}
}
