package functionmesh

import "github.com/hubward/hubward/cli/importer/manifest"

// convertConnections drops what Function Mesh ignores, and Hubward refuses.
func convertConnections(spec manifest.Field) {
	for _, connection := range []manifest.Field{spec.At("pulsar"), spec.At("pulsarPackageService")} {
		for _, auth := range []manifest.Field{connection.At("authConfig"), connection.At("cleanupAuthConfig")} {
			switch generic := auth.At("genericAuth"); {
			case auth.At("oauth2Config").Present():
				generic.Dismiss("oauth2Config beside it is the one in effect")
			case generic.Present():
				generic.Note("its parameters stay in the spec, and show in the pods'; authSecret would keep them in a Secret")
			case !auth.Set():
				auth.Strip()
			}
		}
		tls := connection.At("tlsConfig")
		if verify := tls.At("hostnameVerification"); tls.At("enabled").Set() && !tls.At("allowInsecure").Set() && !verify.Present() {
			verify.Note("is now on, where Function Mesh left it off; set it to false if the broker's certificate lacks its name")
		}
		if name, key := tls.At("certSecretName"), tls.At("certSecretKey"); tls.At("enabled").Set() && name.Set() != key.Set() {
			name.Dismiss("it had no effect without certSecretKey")
			key.Dismiss("it had no effect without certSecretName")
		}
	}
}

func convertTopics(kind string, spec manifest.Field) {
	const noSidecar = "there is no Filebeat sidecar: the runtime itself writes to logTopic, in its own format"
	if agent, topic := spec.At("logTopicAgent"), spec.At("logTopic"); manifest.Peek[string](agent) == "sidecar" {
		agent.Drop(noSidecar)
	} else if kind != function && topic.Set() && !agent.Set() { // The webhook gives a connector the sidecar.
		topic.Note(noSidecar)
	}
	spec.At("filebeatImage").Drop("there is no Filebeat sidecar")

	// kubectl get shows these as empty where the manifest had none.
	input, output := spec.At("input"), spec.At("output")
	for _, field := range []manifest.Field{input, output} {
		if !field.Set() {
			field.Strip()
		}
	}
	configs := []manifest.Field{output.At("producerConf", "cryptoConfig")}
	for _, topic := range input.At("sourceSpecs").Keys() {
		configs = append(configs, input.At("sourceSpecs", topic, "cryptoConfig"))
	}
	for _, config := range configs {
		for _, secret := range config.At("cryptoSecrets").Items() {
			if !secret.At("asVolume").Set() {
				secret.Dismiss("without asVolume it was not mounted")
			}
		}
	}
}
