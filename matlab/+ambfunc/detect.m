function [targets, mask, threshold] = detect(varargin)
%DETECT Finds targets in a map or its pages, by two-dimensional CFAR.
%   [targets, mask, threshold] = ambfunc.detect(map, info, 'Pfa', 1e-6)
%
%   INFO is the fourth output of the function that made the map, and tells its axes and its unit.
%   Without it, say by 'Values' what a real map holds: 'magnitude', 'power' or 'db'.
%
%   TARGETS is a struct of columns, by frame and then the strongest first: frame, row and col,
%   which count from 1, snr_db, power_db, range_m, doppler_hz and more. What is not known is NaN.
%   The channels of an array are searched together, and give bearing_deg, x_m and y_m.
%   MASK is the decision for each cell, and THRESHOLD the level that it had to pass.
%
%   Other settings: 'Method' ('ca', 'go', 'so' or 'os'), 'Guard', 'Train', 'Factor', 'Rank',
%   'Edges', 'ExcludeDoppler', 'ExcludeLags', 'MinDoppler', 'MinRange', 'DopplerDim' and 'Device'.
%
%   See also ambfunc.caf, ambfunc.radar.
    given = varargin;
    if nargin > 1 && isstruct(given{2})
        if ~isscalar(given{2}) || ~isfield(given{2}, 'description')
            error('ambfunc:invalid_input', 'info must be the struct that came with the map');
        end
        given = [given(1), {'Description', given{2}.description}, given(3:end)];
    end
    if nargin > 0
        given = [given(1), {'Mask', nargout > 1, 'Threshold', nargout > 2}, given(2:end)];
    end
    [targets, rest] = ambfunc.internal.split_targets( ...
        ambfunc.internal.invoke('detect', {'map'}, given));
    if nargout > 1
        mask = rest.mask;
    end
    if nargout > 2
        threshold = rest.threshold;
    end
end
