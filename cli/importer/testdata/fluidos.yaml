apiVersion: nodecore.fluidos.eu/v1alpha1
kind: Solver
metadata: {name: render-farm, namespace: studio}
spec:
  intentID: film-42
  findCandidate: true
  reserveAndBuy: true
  establishPeering: true
  selector:
    flavorType: K8Slice
    filters:
      architectureFilter: {name: Range, data: {regex: ^amd}}
      cpuFilter: {name: Range, data: {min: 4, max: 64}}
      memoryFilter: {name: Match, data: {value: 8Gi}}
      storageFilter: {name: Range, data: {min: 20Gi}}
---
apiVersion: advertisement.fluidos.eu/v1alpha1
kind: Discovery
metadata: {name: discovery-render-farm, namespace: studio}
spec: {solverID: render-farm, subscribe: false}
---
apiVersion: nodecore.fluidos.eu/v1alpha1
kind: Solver
metadata: {name: anything, namespace: studio}
spec: {intentID: any, findCandidate: true, reserveAndBuy: true}
---
apiVersion: nodecore.fluidos.eu/v1alpha1
kind: Solver
metadata: {name: early, namespace: studio}
spec:
  intentID: early
  findCandidate: true
  enstablishPeering: false
  selector:
    type: k8s-fluidos
    architecture: arm64
    rangeSelector: {minCpu: 500m, minMemory: 1Gi, minGpu: "1", minStorage: "0", MaxCpu: "0", MaxPods: "200"}
---
apiVersion: nodecore.fluidos.eu/v1alpha1
kind: Solver
metadata: {name: queue, namespace: studio}
spec:
  intentID: queue
  selector: {flavorType: Service}
---
apiVersion: advertisement.fluidos.eu/v1alpha1
kind: Discovery
metadata: {name: watch, namespace: studio}
spec:
  solverID: nobody
  subscribe: true
  selector:
    flavorType: K8Slice
    filters:
      architectureFilter: {name: Range, data: {regex: "64$"}}
      podsFilter: {name: Range, data: {min: 10}}
---
apiVersion: reservation.fluidos.eu/v1alpha1
kind: Reservation
metadata: {name: from-turin, namespace: studio}
spec:
  solverID: early
  reserve: true
  purchase: true
  seller: {domain: example.com, ip: "192.0.2.4:30001", nodeID: turin1}
  buyer: {domain: example.com, ip: "192.0.2.5:30000", nodeID: lyon1}
  peeringCandidate: {name: candidate-1, namespace: studio}
  ingressTelemetryEndpoint: {endpoint: "telemetry.example.com"}
  configuration:
    type: K8Slice
    data: {cpu: "2", memory: 2Gi, pods: "20", gpu: {model: t4, cores: "2560", memory: 16Gi}}
---
apiVersion: reservation.fluidos.eu/v1alpha1
kind: Reservation
metadata: {name: early-hold, namespace: studio}
spec:
  reserve: true
  seller: {nodeID: turin1}
  partition: {architecture: arm64, cpu: "1", memory: 1Gi, pods: "5", storage: 10Gi, ephemeral-storage: 2Gi, gpu: "0"}
---
apiVersion: nodecore.fluidos.eu/v1alpha1
kind: Flavor
metadata:
  name: example.com-k8slice-1a2b
  namespace: studio
  ownerReferences: [{apiVersion: nodecore.fluidos.eu/v1alpha1, kind: Node, name: worker-1, uid: "1"}]
spec:
  availability: true
  providerID: lyon1
  owner: {domain: example.com, ip: "192.0.2.5:30000", nodeID: lyon1}
  price: {amount: "0.30", currency: eur, period: hourly}
  location: {city: Lyon}
  flavorType:
    typeIdentifier: K8Slice
    typeData:
      characteristics: {architecture: amd64, cpu: 5999999999n, memory: 16Gi, pods: "100", storage: 50Gi, gpu: {model: "", cores: "0", memory: "0"}}
      properties: {latency: 20}
      policies:
        partitionability: {cpuMin: "0", memoryMin: 512Mi, podsMin: "0", cpuStep: "1", memoryStep: 128Mi, podsStep: "0", gpuMin: "0", gpuStep: "0"}
---
apiVersion: nodecore.fluidos.eu/v1alpha1
kind: Flavour
metadata: {name: early, namespace: studio}
spec:
  type: k8s-fluidos
  characteristics: {architecture: arm64, cpu: "4", memory: 8Gi, ephemeral-storage: "0", persistent-storage: "0", gpu: "0"}
  policy:
    partitionable: {cpuMin: 500m, cpuStep: 500m}
    aggregatable: {minCount: 1, maxCount: 3}
  price: {amount: "", currency: "", period: ""}
  optionalFields: {availability: true}
---
apiVersion: nodecore.fluidos.eu/v1alpha1
kind: Flavor
metadata: {name: sold, namespace: studio}
spec: {availability: false}
---
apiVersion: reservation.fluidos.eu/v1alpha1
kind: Contract
metadata: {name: contract-1, namespace: studio}
spec:
  peeringTargetCredentials: {kubeconfig: hush-kubeconfig}
---
apiVersion: network.fluidos.eu/v1alpha1
kind: Broker
metadata: {name: broker, namespace: studio}
