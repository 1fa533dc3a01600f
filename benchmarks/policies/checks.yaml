# The checks of the classic Pod Security policies in CEL, by the name of the policy that each stands for.
# They become ValidatingPolicies for Gatehouse, and ValidatingAdmissionPolicies for the apiserver.
variables:
  containers: >-
    object.spec.containers + object.spec.?initContainers.orValue([])
    + object.spec.?ephemeralContainers.orValue([])
checks:
  disallow-capabilities:
    - >-
      variables.containers.all(c, c.?securityContext.?capabilities.?add.orValue([]).all(name, name in [
      'AUDIT_WRITE', 'CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'FSETID', 'KILL', 'MKNOD', 'NET_BIND_SERVICE',
      'SETFCAP', 'SETGID', 'SETPCAP', 'SETUID', 'SYS_CHROOT']))
  disallow-capabilities-strict:
    - variables.containers.all(c, 'ALL' in c.?securityContext.?capabilities.?drop.orValue([]))
    - variables.containers.all(c, c.?securityContext.?capabilities.?add.orValue([]).all(name, name == 'NET_BIND_SERVICE'))
  disallow-host-namespaces:
    - "!object.spec.?hostPID.orValue(false) && !object.spec.?hostIPC.orValue(false) && !object.spec.?hostNetwork.orValue(false)"
  disallow-host-path:
    - object.spec.?volumes.orValue([]).all(v, !has(v.hostPath))
  disallow-host-ports:
    - variables.containers.all(c, c.?ports.orValue([]).all(p, p.?hostPort.orValue(0) == 0))
  disallow-host-process:
    - variables.containers.all(c, !c.?securityContext.?windowsOptions.?hostProcess.orValue(false))
  disallow-privilege-escalation:
    - variables.containers.all(c, !c.?securityContext.?allowPrivilegeEscalation.orValue(true))
  disallow-privileged-containers:
    - variables.containers.all(c, !c.?securityContext.?privileged.orValue(false))
  disallow-proc-mount:
    - variables.containers.all(c, c.?securityContext.?procMount.orValue('Default') == 'Default')
  disallow-selinux:
    - >-
      ([object.spec.?securityContext.?seLinuxOptions] + variables.containers.map(c, c.?securityContext.?seLinuxOptions))
      .all(options, !options.?user.hasValue() && !options.?role.hasValue()
      && options.?type.orValue('container_t') in ['container_t', 'container_init_t', 'container_kvm_t'])
  require-run-as-non-root-user:
    - >-
      object.spec.?securityContext.?runAsUser.orValue(1) > 0
      && variables.containers.all(c, c.?securityContext.?runAsUser.orValue(1) > 0)
  require-run-as-nonroot:
    - >-
      variables.containers.all(c,
      c.?securityContext.?runAsNonRoot.orValue(object.spec.?securityContext.?runAsNonRoot.orValue(false)))
  restrict-apparmor-profiles:
    - >-
      !has(object.metadata.annotations) || object.metadata.annotations.all(key, profile,
      !key.startsWith('container.apparmor.security.beta.kubernetes.io/')
      || profile == 'runtime/default' || profile.startsWith('localhost/'))
  restrict-seccomp:
    - >-
      object.spec.?securityContext.?seccompProfile.?type.orValue('Localhost') in ['RuntimeDefault', 'Localhost']
      && variables.containers.all(c,
      c.?securityContext.?seccompProfile.?type.orValue('Localhost') in ['RuntimeDefault', 'Localhost'])
  restrict-seccomp-strict:
    - >-
      variables.containers.all(c, c.?securityContext.?seccompProfile.?type
      .orValue(object.spec.?securityContext.?seccompProfile.?type.orValue('')) in ['RuntimeDefault', 'Localhost'])
  restrict-sysctls:
    - >-
      object.spec.?securityContext.?sysctls.orValue([]).all(s, s.name in [
      'kernel.shm_rmid_forced', 'net.ipv4.ip_local_port_range', 'net.ipv4.ip_unprivileged_port_start',
      'net.ipv4.tcp_syncookies', 'net.ipv4.ping_group_range'])
  restrict-volume-types:
    - >-
      object.spec.?volumes.orValue([]).all(v, has(v.configMap) || has(v.csi) || has(v.downwardAPI) || has(v.emptyDir)
      || has(v.ephemeral) || has(v.persistentVolumeClaim) || has(v.projected) || has(v.secret))
