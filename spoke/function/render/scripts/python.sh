# Has Python's runtime log to the container's output. It requires a file that
# says so, and the images with pulsarctl lack Pulsar's conf folder.
logging=`mktemp` || exit
printf '%s\n' '[loggers]' keys=root '[handlers]' keys=out '[formatters]' keys=line \
  '[logger_root]' level=INFO handlers=out \
  '[handler_out]' class=StreamHandler formatter=line 'args=(sys.stdout,)' \
  '[formatter_line]' 'format=%(asctime)s %(levelname)s %(filename)s: %(message)s' >"$logging"
set -- "$@" --logging_config_file "$logging"
