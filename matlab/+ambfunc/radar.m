function [targets, info, maps] = radar(varargin)
%RADAR The targets in every frame of a passive radar's recording, with an expert's choices.
%   targets = ambfunc.radar(ref, surv, 'SampleRate', fs, 'MaxDoppler', 200, 'MaxRange', 30e3)
%   [targets, info, maps] = ambfunc.radar('scene.sigmf-meta', 'MaxDoppler', 200, 'MaxRange', 30e3)
%
%   It takes two vectors, the name of a recording with both signals, or a name for each. Files are
%   read frame by frame. 'MaxDoppler' is in hertz, and 'MaxRange' is the extra path in metres.
%
%   TARGETS is as from ambfunc.detect. INFO has the axes, and the means noise_db and cancelled_db.
%   It has clipped, tuner_offset_hz, phase_noise_deg, blanked and notched, if they were measured.
%   MAPS is Doppler x lags x frames, and is kept only if you ask for it.
%
%   Any setting of ambfunc.caf or ambfunc.detect overrides its own choice. Files also take
%   'Format', 'NumChannels' and 'Channels', which is [reference, surveillance, ...] from 1.
%
%   See also ambfunc.caf, ambfunc.detect, ambfunc.read.
    if nargin > 0 && (ischar(varargin{1}) || isstring(varargin{1}))
        % The rest are pairs, which start with a name.
        is_text = @(value) ischar(value) || isstring(value);
        count = 1 + (mod(nargin, 2) == 0 && (nargin == 2 || is_text(varargin{3})));
        files = [repmat({'File'}, 1, count); varargin(1:count)];
        names = {};
        given = [files(:).', {'Maps', nargout > 2}, from_zero(varargin(count + 1:end))];
    else
        names = {'ref', 'surv'};
        given = varargin;
        if nargin > 1
            given = [given(1:2), {'Maps', nargout > 2}, given(3:end)];
        end
    end
    [targets, info] = ambfunc.internal.split_targets( ...
        ambfunc.internal.invoke('radar', names, given));
    if nargout > 2
        maps = info.maps;
        info = rmfield(info, 'maps');
    end
end

function pairs = from_zero(pairs)
    for i = ambfunc.internal.values_of('Channels', pairs)
        if ~isnumeric(pairs{i}) || any(pairs{i}(:) < 1)
            error('ambfunc:invalid_input', '''Channels'' must be numbers that count from 1');
        end
        pairs{i} = pairs{i} - 1;
    end
end
